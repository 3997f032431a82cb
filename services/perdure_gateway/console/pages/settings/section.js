import { patch } from "../../api.js";
import { useAction } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { ProblemNotice } from "../../parts/notice.js";
import { toast } from "../../parts/toast.js";
import { useMay } from "../../session.js";
import { html, useId, useState } from "../../ui.js";

/**
 * Some settings that are saved together. `saved` has their controls' values, and `children` gets
 * `field(name)`, the props of one control. Only what `toPatch(edits, values)` gives is sent, so
 * that what another admin has changed meanwhile stays.
 */
export function Section({ title, description, saved, toPatch = (edits) => edits, onSaved, children }) {
  const id = useId();
  const mayChange = useMay("govern");
  const [edits, setEdits] = useState({});
  const values = { ...saved, ...edits };
  const isEdited = Object.keys(edits).some((name) => String(edits[name]) !== String(saved[name]));
  const field = (name) => ({ value: values[name], onChange: (value) => setEdits((old) => ({ ...old, [name]: value })) });
  const { run, busy, error } = useAction(async () => {
    onSaved(await patch("/v1/settings", { json: toPatch(edits, values) }));
    setEdits({});
    toast(`${title}: saved.`);
  });

  function submit(event) {
    event.preventDefault();
    if (isEdited) run();
  }

  return html`
    <form class="panel setting" aria-labelledby=${id} onSubmit=${submit}>
      <div><h2 id=${id}>${title}</h2><p class="muted">${description}</p></div>
      <fieldset class="stack" disabled=${!mayChange}>
        ${children(field, values)}
        ${isEdited && html`<${ProblemNotice} error=${error} />`}
        ${mayChange &&
        html`<div class="row">
          <${Button} type="submit" kind=${isEdited ? "primary" : null} busy=${busy || !isEdited}>Save<//>
          ${isEdited && html`<${Button} kind="quiet" onClick=${() => setEdits({})}>Undo<//>`}
        </div>`}
      </fieldset>
    </form>
  `;
}
