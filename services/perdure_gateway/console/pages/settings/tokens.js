import { path, post, remove } from "../../api.js";
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Button } from "../../parts/button.js";
import { Dialog } from "../../parts/dialog.js";
import { Empty } from "../../parts/empty.js";
import { Field } from "../../parts/field.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { Text } from "../../parts/viewer.js";
import { useMe } from "../../session.js";
import { html, useState } from "../../ui.js";
import { RoleField } from "./roles.js";

export function Tokens() {
  const list = useGet("/v1/tokens");
  const [isCreating, setCreating] = useState(false);
  const [issued, setIssued] = useState(null);
  const [revoking, setRevoking] = useState(null);
  const columns = [
    { name: "Name", kind: "wide", cell: ({ name }) => html`<strong>${name}</strong>` },
    { name: "Role", cell: ({ role }) => html`<${Badge}>${role}<//>` },
    { name: "Created", kind: "optional", cell: (one) => html`<${Time} at=${one.created_at} />` },
    {
      name: "Actions",
      kind: "unnamed",
      cell: ({ name }) =>
        html`<${Button} small kind="quiet" icon="trash" label=${`Revoke ${name}`} onClick=${() => setRevoking(name)} />`,
    },
  ];
  const empty = html`
    <${Empty} icon="key-round" title="There is only the gateway's own token">
      Create one for each program and person, so that the record says who did what.
    <//>
  `;

  function created(token) {
    setIssued(token);
    list.reload();
  }

  return html`
    <${Panel} flush title="Tokens" description="For programs, the command line, and people who sign in without a provider."
      actions=${html`<${Button} kind="primary" icon="plus" onClick=${() => setCreating(true)}>Create a token<//>`}>
      <${Loaded} state=${list}>
        ${({ tokens }) => html`<${Table} label="Tokens" columns=${columns} rows=${tokens} rowKey=${(one) => one.name} empty=${empty} />`}
      <//>
    <//>
    ${isCreating
      ? html`<${Create} onDone=${created} onClose=${() => setCreating(false)} />`
      : issued &&
        html`<${Dialog} wide title=${`The token of ${issued.name}`} onClose=${() => setIssued(null)}>
          <${Text} label="Token" text=${issued.token} />
          <p class="muted">Copy it now. Only its hash is kept, so it cannot be shown again.</p>
        <//>`}
    ${revoking && html`<${Revoke} name=${revoking} onDone=${list.reload} onClose=${() => setRevoking(null)} />`}
  `;
}

function Create({ onDone, onClose }) {
  const [name, setName] = useState("");
  const [role, setRole] = useState("viewer");
  const create = () => post("/v1/tokens", { json: { name: name.trim(), role } }).then(onDone);
  return html`
    <${Dialog} title="Create a token" action="Create" onSubmit=${create} onClose=${onClose}>
      <${Field} label="Name" required value=${name} onChange=${setName}
        hint="Logs and the record show it. Lower-case letters, digits, - and _." />
      <${RoleField} value=${role} onChange=${setRole} />
    <//>
  `;
}

const Revoke = ({ name, onDone, onClose }) => html`
  <${Dialog} title=${`Revoke ${name}?`} action="Revoke" kind="danger" onClose=${onClose}
    onSubmit=${() => remove(path`/v1/tokens/${name}`).then(onDone)}>
    <p>It stops working at once, and every browser that signed in with it is signed out${useMe()?.name === name && ", this one too"}.</p>
  <//>
`;
