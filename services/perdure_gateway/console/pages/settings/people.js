import { path, put, remove } from "../../api.js";
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Button } from "../../parts/button.js";
import { Dialog } from "../../parts/dialog.js";
import { Empty } from "../../parts/empty.js";
import { Field } from "../../parts/field.js";
import { Loaded } from "../../parts/loaded.js";
import { Notice } from "../../parts/notice.js";
import { Panel } from "../../parts/page.js";
import { Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { refreshMe, useMe } from "../../session.js";
import { html, useState } from "../../ui.js";
import { RoleField } from "./roles.js";

const GROUPS = [
  { name: "Group", kind: "wide", cell: ([group]) => group },
  { name: "Role", cell: ([, role]) => html`<${Badge}>${role}<//>` },
];

export function People() {
  const list = useGet("/v1/people");
  const ways = useGet("/auth/ways").data;
  const [asking, ask] = useState(null);
  const columns = [
    { name: "Person", kind: "wide", cell: ({ name }) => html`<strong>${name}</strong>` },
    { name: "Role", cell: ({ role }) => html`<${Badge}>${role}<//>` },
    { name: "Changed", kind: "optional", cell: (one) => html`<${Time} at=${one.changed_at} />, by ${one.changed_by}` },
    {
      name: "Actions",
      kind: "unnamed",
      cell: (person) => html`
        <${Button} small kind="quiet" icon="settings" label=${`Change the role of ${person.name}`}
          onClick=${() => ask({ Ask: Appoint, person })} />
        <${Button} small kind="quiet" icon="trash" label=${`Remove ${person.name}`}
          onClick=${() => ask({ Ask: Remove, person })} />
      `,
    },
  ];
  const empty = html`
    <${Empty} icon="user" title="Nobody is on the list">Add each person by the address that your provider knows them by.<//>
  `;
  const add = html`<${Button} kind="primary" icon="plus" onClick=${() => ask({ Ask: Appoint })}>Add a person<//>`;

  async function changed() {
    await refreshMe(); // It may have been their own role.
    list.reload();
  }

  return html`
    ${ways?.provider === null &&
    html`<${Notice} title="This gateway has no provider">
      The list counts once <code>PERDURE_OIDC_ISSUER</code> is set. Until then, give each person a token.
    <//>`}
    <${Panel} flush title="People" actions=${add}
      description=${`They sign in at ${ways?.provider ?? "your OpenID Connect provider"}. A change holds at once.`}>
      <${Loaded} state=${list}>
        ${({ people }) => html`<${Table} label="People" columns=${columns} rows=${people} rowKey=${(one) => one.name} empty=${empty} />`}
      <//>
    <//>
    ${Object.keys(list.data?.groups ?? {}).length > 0 &&
    html`<${Panel} flush title="Groups"
      description=${html`Someone who is not on the list gets the role of the first that they are in. <code>PERDURE_OIDC_ROLES</code> sets these.`}>
      <${Table} label="Groups" columns=${GROUPS} rows=${Object.entries(list.data.groups)} />
    <//>`}
    ${asking && html`<${asking.Ask} person=${asking.person} onDone=${changed} onClose=${() => ask(null)} />`}
  `;
}

const Yourself = ({ person }) =>
  useMe()?.name === person?.name &&
  html`<${Notice} tone="warn">This is you. Only another admin could undo it.<//>`;

function Appoint({ person, onDone, onClose }) {
  const [name, setName] = useState(person?.name ?? "");
  const [role, setRole] = useState(person?.role ?? "viewer");
  const appoint = () => put(path`/v1/people/${name.trim()}`, { json: { role } }).then(onDone);
  return html`
    <${Dialog} title=${person ? `The role of ${name}` : "Add a person"} action=${person ? "Save" : "Add"}
      onSubmit=${appoint} onClose=${onClose}>
      ${!person && html`<${Field} label="Email address" type="email" required value=${name} onChange=${setName} />`}
      <${RoleField} value=${role} onChange=${setRole} />
      <${Yourself} person=${person} />
    <//>
  `;
}

const Remove = ({ person, onDone, onClose }) => html`
  <${Dialog} title=${`Remove ${person.name}?`} action="Remove" kind="danger" onClose=${onClose}
    onSubmit=${() => remove(path`/v1/people/${person.name}`).then(onDone)}>
    <p>They are shut out at once, unless one of their groups gives them a role.</p>
    <${Yourself} person=${person} />
  <//>
`;
