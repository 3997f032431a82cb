import { put } from "../../api.js";
import { count, number } from "../../format.js";
import { Dialog } from "../../parts/dialog.js";
import { Field } from "../../parts/field.js";
import { Notice } from "../../parts/notice.js";
import { toast } from "../../parts/toast.js";
import { html, useState } from "../../ui.js";
import { Changes } from "./changes.js";

/** `summary` is that of a finished backtest of this very draft, if there is one. */
export function Publish({ draft, changes, summary, onPublished, onClose }) {
  const [note, setNote] = useState("");
  async function publish() {
    const { revision } = await put("/v1/rules", { body: draft.text, query: { expect: draft.base, note } });
    toast(`Revision ${revision} is in force.`);
    await onPublished();
  }
  return html`
    <${Dialog} wide title="Publish these rules?" action="Publish" onSubmit=${publish} onClose=${onClose}>
      <${Field} label="Note" hint="For the history: why this change?" value=${note} onChange=${setNote} />
      <${Changes} inFull changes=${changes} />
      ${summary
        ? html`<${Notice}>In the backtest, ${number(summary.changed)} of ${count(summary.calls, "call")} would have changed.<//>`
        : html`<${Notice} tone="warn">This draft has not been backtested. It applies to every call from now on.<//>`}
    <//>
  `;
}
