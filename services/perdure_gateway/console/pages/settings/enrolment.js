import { useGet } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Empty } from "../../parts/empty.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager, Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { useQuery } from "../../router.js";
import { html, useState } from "../../ui.js";
import { Revoke, useInviting } from "../machines/enrolling.js";
import { machineHref, State } from "../machines/marks.js";

const PAGE = 50;

const latest = ({ state, expires_at, enrolled_at, ended_at }) => html`
  ${{ invited: "Expires", expired: "Expired", enrolled: "Enrolled" }[state] ?? "Ended"}${" "}
  <${Time} at=${ended_at ?? enrolled_at ?? expires_at} />
`;

export function Enrolment() {
  const [{ cursor }] = useQuery();
  const page = useGet("/v1/machines", { cursor, limit: PAGE }, { every: 5 });
  const [dialogs, invite] = useInviting(page.reload);
  const [revoking, setRevoking] = useState(null);
  const columns = [
    { name: "Machine", kind: "wide", cell: ({ name }) => html`<a class="row-link" href=${machineHref(name)}>${name}</a>` },
    { name: "State", cell: (machine) => html`<${State} machine=${machine} />` },
    { name: "Invited by", kind: "optional", cell: (one) => one.invited_by },
    { name: "When", kind: "optional", cell: latest },
    {
      name: "Actions",
      kind: "unnamed",
      cell: ({ name, state }) =>
        ["invited", "enrolled"].includes(state) &&
        html`<${Button} small kind="quiet" icon="trash" label=${`Revoke ${name}`} onClick=${() => setRevoking(name)} />`,
    },
  ];
  const empty = html`
    <${Empty} icon="laptop" title="No machine has been invited">Invite one, and run the two commands that you get on it.<//>
  `;
  return html`
    <${Panel} flush title="Enrolment" description="An invitation enrols one machine, once, under the name that you choose."
      actions=${html`<${Button} kind="primary" icon="plus" onClick=${invite}>Invite a machine<//>`}>
      <${Loaded} state=${page}>
        ${({ machines, cursor }) => html`
          <${Table} label="Enrolment" columns=${columns} rows=${machines} rowKey=${(one) => one.name} empty=${empty} />
          <${Pager} next=${cursor} />
        `}
      <//>
    <//>
    ${dialogs}
    ${revoking && html`<${Revoke} name=${revoking} onDone=${page.reload} onClose=${() => setRevoking(null)} />`}
  `;
}
