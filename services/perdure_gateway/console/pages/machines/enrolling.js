import { path, post, remove } from "../../api.js";
import { Dialog } from "../../parts/dialog.js";
import { Field } from "../../parts/field.js";
import { Time } from "../../parts/time.js";
import { toast } from "../../parts/toast.js";
import { Text } from "../../parts/viewer.js";
import { html, useState } from "../../ui.js";

const HOUR = 3600;
const LIVES = [[HOUR, "An hour"], [24 * HOUR, "A day"], [7 * 24 * HOUR, "A week"], [30 * 24 * HOUR, "30 days"]];

function Invite({ onDone, onClose }) {
  const [name, setName] = useState("");
  const [life, setLife] = useState(24 * HOUR);

  async function invite() {
    onDone(await post("/v1/machines", { json: { name: name.trim(), expires_in: Number(life) } }));
  }

  return html`
    <${Dialog} title="Invite a machine" action="Invite" onSubmit=${invite} onClose=${onClose}>
      <${Field} label="Name" required placeholder="ada-laptop" value=${name} onChange=${setName}
        hint="Rules and quarantine go by it. Lower-case letters, digits, - and _." />
      <${Field} label="The token lasts" options=${LIVES} value=${life} onChange=${setLife} />
    <//>
  `;
}

const Invitation = ({ name, token, expires_at, onClose }) => html`
  <${Dialog} wide title=${`Run this on ${name}`} onClose=${onClose}>
    <${Text} label="Commands" text=${`perdure guard enrol ${location.origin} ${token}\nperdure guard install`} />
    <p class="muted">The token is shown only now. It serves once, and expires <${Time} at=${expires_at} />.</p>
  <//>
`;

/** `[dialogs, open]`: it asks for a name, and then shows the token. */
export function useInviting(onDone) {
  const [isAsking, setAsking] = useState(false);
  const [invitation, setInvitation] = useState(null);

  function invited(invitation) {
    setInvitation(invitation);
    onDone();
  }

  const dialogs = isAsking
    ? html`<${Invite} onDone=${invited} onClose=${() => setAsking(false)} />`
    : invitation && html`<${Invitation} ...${invitation} onClose=${() => setInvitation(null)} />`;
  return [dialogs, () => setAsking(true)];
}

export function Revoke({ name, onDone, onClose }) {
  async function revoke() {
    await remove(path`/v1/machines/${name}`);
    toast(`${name} is revoked.`);
    onDone();
  }

  return html`
    <${Dialog} title=${`Revoke ${name}?`} action="Revoke" kind="danger" onSubmit=${revoke} onClose=${onClose}>
      <p>It gets no more rules, and the record takes no more of its entries. Those so far still verify.</p>
      <p class="muted">This does not stop its agents, which go on under the rules that it has. For that, quarantine it first.</p>
    <//>
  `;
}
