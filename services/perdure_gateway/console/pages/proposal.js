import { path, post } from "../api.js";
import { number } from "../format.js";
import { useGet } from "../hooks.js";
import { Button } from "../parts/button.js";
import { Dialog } from "../parts/dialog.js";
import { Field } from "../parts/field.js";
import { Mark } from "../parts/happenings.js";
import { Loaded } from "../parts/loaded.js";
import { Notice } from "../parts/notice.js";
import { Facts, PageHeader, Panel, Stat } from "../parts/page.js";
import { Time } from "../parts/time.js";
import { Text, visible } from "../parts/viewer.js";
import { href } from "../router.js";
import { useMay } from "../session.js";
import { html, useState } from "../ui.js";
import { ProposalState } from "./alerts/proposals.js";
import { Signals, useEntries } from "./alerts/signals.js";
import { ChangedCalls } from "./rules/backtest.js";

const TRAIL = [
  { name: "Alerts and flags", href: href("/alerts") },
  { name: "Proposed rules", href: href("/alerts", { tab: "proposals" }) },
];

const VERBS = {
  accept: ["Accept", "It is added to the rules in force at once, as a new revision in your name."],
  dismiss: ["Dismiss", "It will not be proposed again."],
};

export default function Proposal({ id }) {
  const state = useGet(path`/v1/proposals/${id}`);
  const [verb, ask] = useState(null);
  const mayDecide = useMay("govern");
  const proposal = state.data;
  return html`
    <${PageHeader} title=${proposal?.rule.id ?? "Proposed rule"} trail=${TRAIL}
      badge=${proposal && html`<${ProposalState} of=${proposal.state} />`}>
      ${mayDecide && proposal?.state === "pending" &&
      html`
        <${Button} icon="x" onClick=${() => ask("dismiss")}>Dismiss<//>
        <${Button} kind="primary" icon="check" onClick=${() => ask("accept")}>Accept<//>
      `}
    <//>
    <${Loaded} state=${state}>
      ${({ rule, backtest, flags, at }) => html`
        <${Outcome} ...${proposal} mayDecide=${mayDecide} />
        <${Panel} title="The rule">
          <${Text} text=${rule.when} label="Condition" tall />
          <${Facts} inline items=${{
            Action: html`<${Mark} of=${rule.action} />`,
            Stage: rule.stage,
            Proposed: html`<${Time} at=${at} />`,
            Reason: rule.reason && visible(rule.reason),
          }} />
        <//>
        <${Backtest} ...${backtest} rule=${rule} />
        ${flags.length > 0 && html`<${Flags} indexes=${flags} />`}
      `}
    <//>
    ${verb && html`<${Deciding} id=${id} verb=${verb} onDone=${state.reload} onClose=${() => ask(null)} />`}
  `;
}

function Outcome({ state, decided_by, decided_at, revision, note, mayDecide }) {
  if (state === "pending") {
    return html`<${Notice} title="A model wrote this rule">
      A session's text can mislead it, so read the evidence first.${mayDecide || " An admin accepts or dismisses it."}
    <//>`;
  }
  const title = state === "accepted" ? `Accepted by ${decided_by}, in revision ${revision}` : `Dismissed by ${decided_by}`;
  return html`<${Notice} tone=${state === "accepted" ? "good" : "info"} title=${title}>
    ${note && html`${visible(note)} · `}<${Time} at=${decided_at} />
  <//>`;
}

const Backtest = ({ summary, changes, read, entries, rule }) => html`
  <div class="stats">
    <${Stat} name="Calls judged" value=${number(summary.calls)}
      note=${read < entries ? "Time ran out before the end" : "Of the week before it was proposed"} />
    <${Stat} name="It matches" value=${number(summary.matches[rule.id] ?? 0)} />
    <${Stat} name="Uncertain" value=${number(summary.uncertain)} tone=${summary.uncertain > 0 && "warn"}
      note="The record lacks what a rule reads" />
  </div>
  <${Panel} flush class="activity" title="The first calls that it would have changed">
    <${ChangedCalls} calls=${changes} empty=${html`<p class="panel-body muted">None.</p>`} />
  <//>
`;

function Flags({ indexes }) {
  const entries = useEntries(indexes);
  return html`
    <${Panel} flush title="The flags that came with it">
      <${Loaded} state=${entries}>${(entries) => html`<${Signals} entries=${entries} />`}<//>
    <//>
  `;
}

function Deciding({ id, verb, onDone, onClose }) {
  const [note, setNote] = useState("");
  const [action, effect] = VERBS[verb];
  const decide = () => post(path`/v1/proposals/${id}/${verb}`, { query: { note } }).then(onDone);
  return html`
    <${Dialog} title=${`${action} this rule?`} action=${action} onSubmit=${decide} onClose=${onClose}>
      <p>${effect}</p>
      <${Field} label="Note" maxlength="1000" spellcheck value=${note} onChange=${setNote} />
    <//>
  `;
}
