import { useGet } from "../hooks.js";
import { Badge } from "../parts/badge.js";
import { Button } from "../parts/button.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/loaded.js";
import { PageHeader, Panel } from "../parts/page.js";
import { Pager, Table } from "../parts/table.js";
import { Tabs } from "../parts/tabs.js";
import { Time } from "../parts/time.js";
import { visible } from "../parts/viewer.js";
import { href, useQuery } from "../router.js";
import { useMay } from "../session.js";
import { html } from "../ui.js";
import { Containment } from "./machines/containment.js";
import { useInviting } from "./machines/enrolling.js";
import { concernsOf, machineHref, State } from "./machines/marks.js";

const PAGE = 50;

const COLUMNS = [
  {
    name: "Machine",
    cell: ({ name, report }) => html`
      <a class="row-link" href=${machineHref(name)}>${name}</a>
      ${report?.user && html`<p class="muted machine-user">${visible(report.user)}</p>`}
    `,
  },
  { name: "State", cell: (machine) => html`<${State} machine=${machine} />` },
  {
    name: "Wired clients",
    kind: "optional",
    cell: ({ report }) => html`
      <p class="machine-clients">
        ${report?.clients.length
          ? visible(report.clients.map((client) => client.name).join(", "))
          : html`<span class="muted">${report ? "None" : "—"}</span>`}
      </p>
    `,
  },
  {
    name: "Needs a look",
    kind: "wide",
    cell: ({ report }) => html`
      <span class="row">
        ${report && concernsOf(report).map(([tone, words]) => html`<${Badge} tone=${tone}>${words}<//>`)}
      </span>
    `,
  },
  { name: "Last seen", kind: "number optional", cell: (one) => html`<${Time} at=${one.last_seen} />` },
];

export default function Machines() {
  const [{ tab, cursor }] = useQuery();
  const isList = tab !== "containment";
  const page = useGet(isList && "/v1/machines", { cursor, limit: PAGE }, { every: 5 });
  const [dialogs, invite] = useInviting(page.reload);
  const mayEnrol = useMay("enrol");
  const tabs = [
    { name: "Machines", href: href("/machines"), current: isList },
    { name: "Containment", href: href("/machines", { tab: "containment" }), current: !isList },
  ];
  const empty = html`
    <${Empty} icon="laptop" title="No machine is enrolled" command="perdure machines invite ada-laptop">
      ${mayEnrol ? "Invite one" : "An admin can invite one"}, to put its coding agents under the workspace's rules.
    <//>
  `;
  return html`
    <${PageHeader} title="Machines" description="Developers' machines, as their guards report them.">
      ${mayEnrol ? html`<${Button} kind="primary" icon="plus" onClick=${invite}>Invite a machine<//>` : null}
    <//>
    <${Tabs} label="Machines" tabs=${tabs} />
    ${isList
      ? html`
          <${Panel} flush class="machines">
            <${Loaded} state=${page}>
              ${({ machines, cursor }) => html`
                <${Table} label="Machines" columns=${COLUMNS} rows=${machines} rowKey=${(one) => one.name} empty=${empty} />
                <${Pager} next=${cursor} />
              `}
            <//>
          <//>
        `
      : html`<${Containment} />`}
    ${dialogs}
  `;
}
