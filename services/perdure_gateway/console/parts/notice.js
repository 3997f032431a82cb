import { classes, html } from "../ui.js";
import { Icon } from "./icon.js";
import { withCode } from "./viewer.js";

const ICONS = { good: "circle-check", warn: "triangle-alert", bad: "circle-alert", info: "info" };

export const Notice = ({ tone = "info", title, children }) => html`
  <div class=${classes("notice", tone)} role=${tone === "bad" ? "alert" : "status"}>
    <${Icon} name=${ICONS[tone]} />
    <div>${title && html`<strong>${title}</strong>`}<div>${children}</div></div>
  </div>
`;

/** Nothing, unless there is an `error`. */
export const ProblemNotice = ({ error }) =>
  error &&
  html`
    <${Notice} tone="bad" title=${error.title ?? "That did not work"}>
      <span class="lines">${withCode(error.detail ?? error.message)}</span>
    <//>
  `;
