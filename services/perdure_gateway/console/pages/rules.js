import { get } from "../api.js";
import { count } from "../format.js";
import { useGet } from "../hooks.js";
import { Badge } from "../parts/badge.js";
import { Button } from "../parts/button.js";
import { Dialog } from "../parts/dialog.js";
import { Field } from "../parts/field.js";
import { Loaded } from "../parts/loaded.js";
import { Notice, ProblemNotice } from "../parts/notice.js";
import { Panel } from "../parts/page.js";
import { visible } from "../parts/viewer.js";
import { useQuery } from "../router.js";
import { useMay } from "../session.js";
import { html, useState } from "../ui.js";
import { PERIODS } from "./activity/periods.js";
import { Backtest } from "./rules/backtest.js";
import { useBacktest } from "./rules/backtesting.js";
import { Changes, isSame } from "./rules/changes.js";
import { textOf, useCheck, useDraft } from "./rules/draft.js";
import { Editor } from "./rules/editor.js";
import { Examples } from "./rules/examples.js";
import { lineOfRule } from "./rules/file.js";
import { Heading } from "./rules/heading.js";
import { Publish } from "./rules/publish.js";

const LOOK_SECONDS = 15;

export default function Rules() {
  const loaded = useGet("/v1/rules", {}, { every: LOOK_SECONDS });
  const [published, setPublished] = useState(null);
  const [{ rule }] = useQuery();
  const mayEdit = useMay("govern");
  if (!loaded.data) return html`<${Heading} /><${Loaded} state=${loaded} />`;
  const inForce = published?.revision > loaded.data.revision ? published : loaded.data;
  const refresh = async () => setPublished(await get("/v1/rules"));
  return html`<${mayEdit ? Workbench : Reading} inForce=${inForce} rule=${rule} refresh=${refresh} />`;
}

function Reading({ inForce, rule }) {
  const [mark] = useState({ line: lineOfRule(textOf(inForce), rule) });
  return html`
    <${Heading} revision=${inForce.revision} />
    <${Notice}>You may read the rules. An admin edits, backtests and publishes them.<//>
    <${Panel} flush title="rules.yaml" description=${count(inForce.count, "rule")}>
      <${Editor} label="Rule file" text=${textOf(inForce)} mark=${mark} />
    <//>
  `;
}

function Workbench({ inForce, rule, refresh }) {
  const draft = useDraft(inForce);
  const check = useCheck(draft, inForce.revision);
  const [mark, setMark] = useState(() => ({ line: lineOfRule(draft.text, rule) }));
  const [order, setOrder] = useState(null);
  const backtest = useBacktest(order);
  const [asking, ask] = useState(null);
  const { faults = [], changes } = check.data ?? {};
  const isSound = !check.loading && !check.error && !faults.length;
  const isOvertaken = draft.base !== inForce.revision;

  function replace(text, id) {
    draft.edit(text);
    setMark(id && { line: lineOfRule(text, id) });
  }

  return html`
    <${Heading} revision=${inForce.revision}>
      ${draft.isEdited && html`<${Button} onClick=${() => ask("discard")}>Discard the draft<//>`}
      <${Button} kind="primary" icon="upload" busy=${!isSound || !changes || isSame(changes) || isOvertaken}
        onClick=${() => ask({ changes })}>Publish…<//>
    <//>
    ${isOvertaken &&
    html`<${Notice} tone="warn" title=${`${inForce.by || "Someone"} has published revision ${inForce.revision} since you began`}>
      <p>Your draft does not have that work, so publishing it would undo it. The changes beside it show how.</p>
      <${Button} small onClick=${draft.rebase}>Keep my draft anyway<//>
    <//>`}
    <div class="split">
      <${Panel} flush title="rules.yaml" actions=${html`<${Standing} draft=${draft} check=${check} />`}>
        <${Editor} label="Rule file" text=${draft.text} faults=${faults} mark=${mark} onChange=${replace} />
        <${ProblemNotice} error=${check.error} />
        <${Faults} faults=${faults} onPick=${(line) => setMark({ line, focus: true })} />
      <//>
      <div class="stack">
        <${Panel} title="Changes"><${Pending} inForce=${inForce} faults=${faults} changes=${changes} /><//>
        <${Examples} text=${draft.text} isEmpty=${!inForce.count && !draft.isEdited} onChange=${replace} />
      </div>
    </div>
    <${Trial} text=${draft.text} isSound=${isSound} order=${order} backtest=${backtest} onOrder=${setOrder} />
    ${asking?.changes &&
    html`<${Publish} draft=${draft} changes=${asking.changes} onClose=${() => ask(null)}
      summary=${backtest.isDone && order.text === draft.text && backtest.page.summary}
      onPublished=${() => refresh().finally(draft.discard)} />`}
    ${asking === "discard" &&
    html`<${Dialog} title="Discard the draft?" action="Discard" kind="danger" onSubmit=${draft.discard} onClose=${() => ask(null)}>
      <p>The editor goes back to the rules in force.</p>
    <//>`}
  `;
}

function Standing({ draft, check }) {
  const faults = check.data?.faults.length;
  const [tone, text] = !draft.isEdited
    ? [null, "As in force"]
    : check.loading || check.error
      ? [null, "Checking…"]
      : faults
        ? ["bad", count(faults, "fault")]
        : ["good", "Valid, and its examples pass"];
  return html`<span role="status"><${Badge} dot tone=${tone}>${text}<//></span>`;
}

function Faults({ faults, onPick }) {
  if (!faults.length) return null;
  return html`
    <ul class="rules-faults" aria-label="Faults">
      ${faults.map(
        ({ line, message }) => html`
          <li><button type="button" onClick=${() => onPick(line)}><b>${line ? `Line ${line}` : "File"}</b><span>${visible(message)}</span></button></li>
        `,
      )}
    </ul>
  `;
}

function Pending({ inForce, faults, changes }) {
  if (changes && !isSame(changes)) return html`<${Changes} changes=${changes} />`;
  const untouched = inForce.count
    ? `None. ${count(inForce.count, "rule is", "rules are")} in force.`
    : "No rule is in force, so the rules allow every call. Write one, or add an example.";
  const onlyText = "The rules are the same. Comments and layout alone make no revision.";
  return html`<p class="muted">${faults.length ? "Mend the faults to see them." : changes ? onlyText : untouched}</p>`;
}

function Trial({ text, isSound, order, backtest, onOrder }) {
  const [period, setPeriod] = useState("7d");
  const actions = html`
    <${Field} unlabelled label="Period" options=${PERIODS} value=${period} onChange=${setPeriod} />
    ${backtest.isRunning
      ? html`<${Button} icon="square" onClick=${() => onOrder(null)}>Stop<//>`
      : html`<${Button} icon="play" busy=${!isSound} onClick=${() => onOrder({ text, period })}>Run the backtest<//>`}
  `;
  return html`
    <${Panel} title="Backtest" description="The recorded calls, judged by the text in the editor. It changes nothing." actions=${actions}>
      <${ProblemNotice} error=${backtest.error} />
      ${order && order.text !== text && html`<${Notice} tone="warn">The text has changed since this backtest. Run it again.<//>`}
      ${backtest.page
        ? html`<${Backtest} ...${backtest} />`
        : backtest.isRunning
          ? html`<progress aria-label="Starting" />`
          : html`<p class="muted">Run it before you publish, to see which calls would have gone otherwise.</p>`}
    <//>
  `;
}
