// How two sets of rules differ.
import { Badge } from "../../parts/badge.js";
import { Verdict } from "../../parts/verdict.js";
import { visible } from "../../parts/viewer.js";
import { html } from "../../ui.js";

const SHOWN = 100;
const FEW = 5;

export const isSame = ({ added, changed, removed }) => !(added.length || changed.length || removed.length);

const written = (value) => visible(typeof value === "string" ? value.trim() : JSON.stringify(value));

/** With `inFull`, also each changed field as it was and as it is, and if they are few, each expression. */
export function Changes({ changes: { added, changed, removed }, inFull }) {
  const rows = [
    ...added.map((rule) => ["added", "good", null, rule]),
    ...changed.map(([old, rule]) => ["changed", "info", old, rule]),
    ...removed.map((old) => ["removed", "bad", old, null]),
  ];
  return html`
    <ul class="rules-changes">
      ${rows.slice(0, SHOWN).map(([name, tone, old, rule]) => {
        const { id, action, mode } = rule ?? old;
        return html`
          <li>
            <div class=${`row ${tone}`}>
              <span class="rules-change">${name}</span><strong>${id}</strong>
              ${mode === "observe" && html`<${Badge}>observed<//>`}<${Verdict} action=${action} />
            </div>
            ${inFull && (name === "changed" || rows.length <= FEW) && html`<${Fields} old=${old} rule=${rule} />`}
          </li>
        `;
      })}
      ${rows.length > SHOWN && html`<li class="muted">and ${rows.length - SHOWN} more</li>`}
    </ul>
  `;
}

function Fields({ old, rule }) {
  const differs = (name) => JSON.stringify(old[name]) !== JSON.stringify(rule[name]);
  const names = old && rule ? Object.keys(rule).filter(differs) : ["when"];
  return names.map(
    (name) => html`
      ${old && html`<del class="mono bad">− ${name}: ${written(old[name])}</del>`}
      ${rule && html`<ins class="mono good">+ ${name}: ${written(rule[name])}</ins>`}
    `,
  );
}
