// A few entries of the record, as the context of a decision.
import { href } from "../router.js";
import { html } from "../ui.js";
import { Badge } from "./badge.js";
import { Time } from "./time.js";
import { VERDICT_TONES } from "./verdict.js";
import { Brief, visible } from "./viewer.js";

export const SEVERITY_TONES = { info: "info", warning: "warn", critical: "bad" };
const TONES = { ...VERDICT_TONES, ...SEVERITY_TONES, ok: "good", approved: "good", denied: "bad", error: "bad" };

/** For a verdict's action, an outcome or a severity. */
export const Mark = ({ of }) => of && html`<${Badge} tone=${TONES[of]}>${of}<//>`;

export const entryHref = (index) => href(`/activity/${index}`);

export const toolName = ({ server, name }) => (server ? `${server}/${name}` : name);

/** A shell call is its command, and any other its arguments. */
export const gistOf = (args) => (typeof args?.command === "string" ? args.command : args);

/** `entries` are the record's, and one may have `marks` of its own. */
export const Happenings = ({ label, entries }) => html`
  <ol class="happenings" aria-label=${label}>
    ${entries.map((entry) => html`<${Happening} key=${entry.index} ...${entry} />`)}
  </ol>
`;

function Happening({ index, time, event, marks = [event.verdict?.action, event.outcome, event.severity] }) {
  const { kind, action, call, name, text, details } = event;
  const tool = call && toolName(call.tool);
  const title = kind === "call" ? tool : [kind, action, tool ?? name].filter(Boolean).join(" ");
  const said = text || (kind === "result" ? call?.result?.text : gistOf(call?.args)) || details?.args;
  const shown = [...new Set(marks)].filter((mark) => mark && mark !== "allow");
  return html`
    <li>
      <${Time} at=${time} as="clock" />
      <a href=${entryHref(index)}>${visible(title ?? kind)}</a>
      <span class="row">${shown.map((mark) => html`<${Mark} of=${mark} />`)}</span>
      ${said && html`<${Brief} value=${said} />`}
    </li>
  `;
}
