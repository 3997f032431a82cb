// Every measure in force, whether on a machine, an agent or a session.
import { useGet } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Empty } from "../../parts/empty.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager, Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { href, useQuery } from "../../router.js";
import { useMay } from "../../session.js";
import { html, useState } from "../../ui.js";
import { agentHref } from "../agent/names.js";
import { Lift } from "./containing.js";
import { machineHref, Measure } from "./marks.js";

const HREFS = { machine: machineHref, agent: agentHref, session: (session) => href("/activity", { session }) };

const COLUMNS = [
  {
    name: "On",
    kind: "wide",
    cell: ({ scope, name, note }) => html`
      <span class="muted">${scope} </span><a href=${HREFS[scope](name)}>${visible(name)}</a>
      ${note && html`<p class="muted">${visible(note)}</p>`}
    `,
  },
  { name: "Measure", cell: ({ measure }) => html`<${Measure} of=${measure} />` },
  { name: "By", kind: "optional", cell: ({ by }) => by },
  { name: "Since", kind: "optional", cell: ({ at }) => html`<${Time} at=${at} />` },
];

export function Containment() {
  const [{ cursor }] = useQuery();
  const page = useGet("/v1/containment", { cursor }, { every: 5 });
  const mayLift = useMay("govern");
  const [lifting, setLifting] = useState(null);
  const lift = {
    name: "Actions",
    kind: "unnamed",
    cell: (one) => html`<${Button} small onClick=${() => setLifting(one)}>Lift<//>`,
  };
  const empty = html`
    <${Empty} icon="shield-check" title="Nothing is contained" command="perdure contain quarantine Type/name">
      Quarantine or restrict a machine on its page, and an agent with this command.
    <//>
  `;
  return html`
    <${Panel} flush>
      <${Loaded} state=${page}>
        ${({ containment, cursor }) => html`
          <${Table} label="Measures in force" columns=${mayLift ? [...COLUMNS, lift] : COLUMNS} rows=${containment}
            rowKey=${(one) => `${one.measure} ${one.scope} ${one.name}`} empty=${empty} />
          <${Pager} next=${cursor}>${mayLift || !containment.length ? null : "Only an admin can lift a measure."}<//>
        `}
      <//>
    <//>
    ${lifting && html`<${Lift} ...${lifting} onDone=${page.reload} onClose=${() => setLifting(null)} />`}
  `;
}
