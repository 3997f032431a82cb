// `evidence.read(name, signal)` gives a file's text, and `evidence.href(name)`, if it is there, its URL.
import { useLoad } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Dialog } from "../../parts/dialog.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Text } from "../../parts/viewer.js";
import { html } from "../../ui.js";

const REPLAY = "replay.html";

export function Evidence({ files, evidence, place }) {
  const texts = files.filter((name) => name !== REPLAY);
  if (!texts.length) return null;
  const replay =
    files.includes(REPLAY) &&
    html`<${Button} icon="download" href=${evidence.href(REPLAY)} download=${REPLAY}>The replay, as one file<//>`;
  return html`
    <${Panel} title="Evidence" description="What the run saved, and the checks read." actions=${replay}>
      <div class="row">
        ${texts.map(
          (name) => html`<${Button} small icon="file" onClick=${() => place.go({ file: name })}>${name}<//>`,
        )}
      </div>
    <//>
    ${texts.includes(place.file) &&
    html`<${File} name=${place.file} evidence=${evidence} onClose=${() => place.go({ file: null })} />`}
  `;
}

function File({ name, evidence, onClose }) {
  const file = useLoad((signal) => evidence.read(name, signal), [name]);
  return html`
    <${Dialog} wide title=${name} onClose=${onClose}>
      <${Loaded} state=${file}>${(text) => html`<${Text} tall text=${text} label="Contents" />`}<//>
    <//>
  `;
}
