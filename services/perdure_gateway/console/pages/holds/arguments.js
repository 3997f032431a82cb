// What is being approved. Nothing in it may hide: not in a box that scrolls, nor below a long gap.
import { count } from "../../format.js";
import { Json, Text, visible } from "../../parts/viewer.js";
import { html } from "../../ui.js";

const LINE_CHARS = 32;
const GAP = /(\s{60,}|(?:[^\S\n]{0,59}\n){4,})/;

const withGapsNamed = (text) =>
  text.split(GAP).map((part, at) => {
    if (at % 2 === 0) return visible(part);
    const name = html`<span class="invisible">${count(part.length, "blank character")}</span>`;
    return [name, part.includes("\n") && "\n"];
  });

export function Arguments({ args }) {
  if (args === null || typeof args !== "object" || Array.isArray(args)) {
    return html`<${Value} name="Arguments" value=${args} />`;
  }
  const named = Object.entries(args);
  if (!named.length) return html`<p class="muted">It has no arguments.</p>`;
  return html`
    <dl class="arguments">
      ${named.map(([name, value]) => {
        const json = JSON.stringify(value);
        const isShort = json.length <= LINE_CHARS && name !== "command";
        return html`
          <div class=${isShort ? "short" : null}>
            <dt class="mono">${withGapsNamed(name)}</dt>
            <dd class="mono">${isShort ? visible(json) : html`<${Value} name=${name} value=${value} />`}</dd>
          </div>
        `;
      })}
    </dl>
  `;
}

const Value = ({ name, value }) =>
  typeof value === "string"
    ? html`<${Text} text=${value} label=${`Value of ${name}`} draw=${withGapsNamed} />`
    : html`<${Json} value=${value} label=${`Value of ${name}`} draw=${withGapsNamed} />`;
