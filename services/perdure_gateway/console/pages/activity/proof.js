import { count, number } from "../../format.js";
import { useLoad } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Loaded } from "../../parts/loaded.js";
import { Notice } from "../../parts/notice.js";
import { Panel } from "../../parts/page.js";
import { Text } from "../../parts/viewer.js";
import { html } from "../../ui.js";
import { climb, readCheckpoint } from "./merkle.js";

const short = (hash) => hash.slice(0, 10);

export function Proof({ proof, url }) {
  const file = `entry-${proof.entry.index}.json`;
  const { size } = readCheckpoint(proof.checkpoint);
  const climbed = useLoad(() => (crypto.subtle ? climb(proof) : null), [proof]);
  const download = html`<${Button} small icon="download" href=${url} download=${file}>Download<//>`;
  return html`
    <${Panel} title="Proof" actions=${download}>
      <${Loaded} state=${climbed}>
        ${(found) =>
          found
            ? html`<${Finding} holds=${found.holds} size=${size} /><${Path} index=${proof.entry.index} ...${found} />`
            : html`<${Notice}>A browser computes hashes only over HTTPS, so this one has checked nothing.<//>`}
      <//>
      <div class="stack tight">
        <h3>The signed checkpoint, of ${count(size, "entry", "entries")}</h3>
        <${Text} text=${proof.checkpoint} label="Checkpoint" />
      </div>
      <div class="stack tight">
        <h3>To check its signature too, with a key that you trust</h3>
        <${Text} text=${`perdure record verify ${file} --key KEY`} label="Command" />
      </div>
    <//>
  `;
}

const Finding = ({ holds, size }) =>
  holds
    ? html`<${Notice} tone="good" title="It is in the record">
        This browser hashed the entry, and its path leads to the root of all ${number(size)}.
      <//>`
    : html`<${Notice} tone="bad" title="The proof does not hold">
        The entry's hash does not lead to the checkpoint's root. Download the proof, and verify the whole record.
      <//>`;

const Path = ({ index, leaf, steps }) => html`
  <ol class="activity-path mono" aria-label="The path from the entry to the root">
    <li><b title=${leaf}>${short(leaf)}<small>entry ${index}</small></b></li>
    ${steps.map(
      ({ sibling, isLeft, parent }, at) => html`
        <li>
          <span class=${isLeft ? "left" : "right"} title=${sibling}>${short(sibling)}</span>
          <b title=${parent}>${short(parent)}${at === steps.length - 1 && html`<small>root</small>`}</b>
        </li>
      `,
    )}
  </ol>
`;
