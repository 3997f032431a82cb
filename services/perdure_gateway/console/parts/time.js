import { clock, day, relative } from "../format.js";
import { store } from "../store.js";
import { html } from "../ui.js";

const tick = store(0);
setInterval(() => document.hidden || tick.set(tick.get() + 1), 1000);

const FORMS = {
  clock,
  exact: (at) => clock(at, true),
  full: (at) => `${day(at)} ${clock(at)}`,
};

/** The time now, drawn again each second. */
export function useNow() {
  tick.use();
  return Date.now();
}

const Relative = ({ at }) => relative(at, useNow());

/** "3 min ago", unless `as` is "clock", "exact" or "full". */
export function Time({ at, as }) {
  if (!at) return html`<span class="muted">—</span>`;
  const instant = typeof at === "string" ? at : new Date(at).toISOString();
  return html`
    <time datetime=${instant} title=${`${FORMS.full(at)} here, ${instant}`}>
      ${as ? FORMS[as](at) : html`<${Relative} at=${at} />`}
    </time>
  `;
}
