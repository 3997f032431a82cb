import { html } from "../ui.js";
import { ProblemNotice } from "./notice.js";

/** Draws `children(data)` for a `useLoad` or `useGet`. An error goes above any data it had. */
export function Loaded({ state: { data, error }, children }) {
  return html`
    <${ProblemNotice} error=${error} />
    ${data !== undefined
      ? children(data)
      : !error && html`<p class="loading" aria-busy="true">Loading…</p>`}
  `;
}
