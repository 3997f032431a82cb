import { number } from "../format.js";
import { useGet } from "../hooks.js";
import { Button } from "../parts/button.js";
import { Empty } from "../parts/empty.js";
import { Field, Search } from "../parts/field.js";
import { Loaded } from "../parts/loaded.js";
import { PageHeader, Panel } from "../parts/page.js";
import { Pager, Table } from "../parts/table.js";
import { Time } from "../parts/time.js";
import { visible } from "../parts/viewer.js";
import { href, useQuery } from "../router.js";
import { useMay } from "../session.js";
import { html } from "../ui.js";
import { agentHref, splitId } from "./agent/names.js";
import { NewAgent } from "./agent/new.js";
import { STATUSES, Status } from "./agent/status.js";

const PAGE = 50;

const COLUMNS = [
  {
    name: "Agent",
    kind: "wide",
    cell({ agent }) {
      const { type, name } = splitId(agent);
      return html`<a class="row-link" href=${agentHref(agent)}><span class="muted">${type}/</span>${visible(name)}</a>`;
    },
  },
  { name: "App", kind: "optional", cell: ({ agent }) => splitId(agent).app },
  { name: "Status", cell: ({ status, reason }) => html`<${Status} of=${status} title=${reason} />` },
  { name: "Invocations", kind: "number optional", cell: (one) => number(one.invocations) },
  { name: "Entries", kind: "number optional", cell: (one) => number(one.entries) },
  { name: "Last active", kind: "number", cell: (one) => html`<${Time} at=${one.updated_at} />` },
];

export default function Agents() {
  const [{ app, type, status, name, cursor }, change] = useQuery();
  const filters = { app, type, status, name };
  // These filters may have to read every agent's row.
  const every = type || status || name ? 15 : 3;
  const page = useGet("/v1/agents", { ...filters, cursor, limit: PAGE }, { every, keep: true });
  const apps = useGet("/v1/apps").data?.apps ?? [];
  const mayOperate = useMay("operate");
  const filter = (changes) => change({ ...changes, cursor: null }, { replace: true });
  const types = apps.filter((one) => !app || one.app === app).flatMap((one) => Object.keys(one.agents));
  const menu = (all, values, chosen) => [["", all], ...new Set([...values, chosen].filter(Boolean))];

  const empty = Object.values(filters).some(Boolean)
    ? html`<${Empty} icon="search" title="No agent matches"
        action=${html`<${Button} href=${href("/agents")}>Clear the filters<//>`}>
        Try a shorter part of the name, or fewer filters.
      <//>`
    : html`<${Empty} icon="bot" title="No agents yet" command="perdure deploy .">
        An agent begins with its first invocation. Deploy an app from its folder, then invoke one.
      <//>`;

  return html`
    <${PageHeader} title="Agents" description="Every durable agent, with the state that its log gives it.">
      ${mayOperate && apps.length > 0 && html`<${NewAgent} apps=${apps} />`}
    <//>
    <div class="filters" role="search">
      <${Search} label="Search by name" value=${name} onChange=${(name) => filter({ name })} />
      <${Field} unlabelled label="App" value=${app ?? ""} onChange=${(app) => filter({ app, type: null })}
        options=${menu("Any app", apps.map((one) => one.app), app)} />
      <${Field} unlabelled label="Type" value=${type ?? ""} onChange=${(type) => filter({ type })}
        options=${menu("Any type", types, type)} />
      <${Field} unlabelled label="Status" value=${status ?? ""} onChange=${(status) => filter({ status })}
        options=${menu("Any status", STATUSES)} />
    </div>
    <${Panel} flush>
      <${Loaded} state=${page}>
        ${({ agents, cursor }) => html`
          <${Table} label="Agents" columns=${COLUMNS} rows=${agents} rowKey=${(one) => one.agent} empty=${empty} />
          <${Pager} next=${cursor} />
        `}
      <//>
    <//>
  `;
}
