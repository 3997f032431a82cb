import { post } from "../../api.js";
import { Dialog } from "../../parts/dialog.js";
import { Field } from "../../parts/field.js";
import { toast } from "../../parts/toast.js";
import { visible } from "../../parts/viewer.js";
import { html, useState } from "../../ui.js";

const MEASURES = {
  quarantine: { verb: "Quarantine", effect: "Every call is refused" },
  lockdown: { verb: "Lock down", effect: "Every call is refused" },
  restrict: { verb: "Restrict", effect: "Every call is refused, but those to the safe tools," },
};

const Note = (props) =>
  html`<${Field} label="Note" hint="Why, for the record." maxlength="1000" spellcheck ...${props} />`;

export function Impose({ measure, scope, name, onDone, onClose }) {
  const [note, setNote] = useState("");
  const { verb, effect } = MEASURES[measure];

  async function impose() {
    const imposed = await post("/v1/containment", { json: { measure, scope, name, note } });
    toast(`The ${scope} is contained.`);
    onDone?.(imposed);
  }

  return html`
    <${Dialog} title=${`${verb} this ${scope}?`} action=${verb} kind="danger" onSubmit=${impose} onClose=${onClose}>
      <p class="mono">${visible(name)}</p>
      <p>${effect} until an admin lifts this. Nothing is deleted, and a tool that is running finishes.</p>
      ${scope === "machine" && html`<p class="muted">A machine that is offline learns of it when it reconnects.</p>`}
      <${Note} value=${note} onChange=${setNote} />
    <//>
  `;
}

/** With no `measure`, it lifts all that are on the target. */
export function Lift({ measure, scope, name, onDone, onClose }) {
  const [note, setNote] = useState("");

  async function lift() {
    await post("/v1/containment/lift", { json: { measure, scope, name, note } });
    toast("It is lifted.");
    onDone();
  }

  return html`
    <${Dialog} title=${`Lift containment of this ${scope}?`} action="Lift" onSubmit=${lift} onClose=${onClose}>
      <p class="mono">${visible(name)}</p>
      <p>The rules still judge each of its calls.</p>
      <${Note} value=${note} onChange=${setNote} />
    <//>
  `;
}
