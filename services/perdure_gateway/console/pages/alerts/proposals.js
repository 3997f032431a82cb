import { path } from "../../api.js";
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Empty } from "../../parts/empty.js";
import { Field } from "../../parts/field.js";
import { Mark } from "../../parts/happenings.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager, Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { Brief, visible } from "../../parts/viewer.js";
import { href, useQuery } from "../../router.js";
import { html } from "../../ui.js";

const STATES = [["pending", "Waiting"], ["accepted", "Accepted"], ["dismissed", "Dismissed"]];

export const proposalHref = (id) => href(path`/alerts/proposals/${id}`);

export const ProposalState = ({ of }) =>
  html`<${Badge} dot tone=${{ pending: "warn", accepted: "good" }[of]}>${of === "pending" ? "waiting" : of}<//>`;

const COLUMNS = [
  {
    name: "Rule",
    kind: "wide",
    cell: ({ id, rule }) =>
      html`<a class="row-link" href=${proposalHref(id)}>${visible(rule.id)}</a><${Brief} value=${rule.when} />`,
  },
  { name: "Action", cell: ({ rule }) => html`<${Mark} of=${rule.action} />` },
  { name: "Matches", kind: "number", cell: ({ rule, backtest }) => backtest.summary.matches[rule.id] ?? 0 },
  { name: "Proposed", kind: "number optional", cell: ({ at }) => html`<${Time} at=${at} />` },
];

export function Proposals() {
  const [{ state = "pending", cursor }, change] = useQuery();
  const page = useGet("/v1/proposals", { state, cursor }, { every: 10 });
  const empty = html`
    <${Empty} icon="scale" title=${state === "pending" ? "No rule is waiting" : `No rule has been ${state}`}>
      An investigator may propose one with a flag. Investigators are turned on in${" "}
      <a href=${href("/settings")}>Settings</a>.
    <//>
  `;
  return html`
    <div class="filters">
      <${Field} unlabelled label="State" options=${STATES} value=${state}
        onChange=${(state) => change({ state, cursor: null })} />
    </div>
    <${Panel} flush>
      <${Loaded} state=${page}>
        ${({ proposals, cursor }) => html`
          <${Table} label="Proposed rules" columns=${COLUMNS} rows=${proposals} rowKey=${(one) => one.id} empty=${empty} />
          <${Pager} next=${cursor} />
        `}
      <//>
    <//>
  `;
}
