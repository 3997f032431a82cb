import { path } from "../../api.js";
import { duration } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { toolName } from "../../parts/happenings.js";
import { useNow } from "../../parts/time.js";
import { Brief, visible } from "../../parts/viewer.js";
import { href } from "../../router.js";
import { html } from "../../ui.js";

const URGENT_SECONDS = 60;

export const holdHref = (id, query) => href(path`/holds/${id}`, query);

// A preview may be cut short, so it cannot be parsed.
const plainer = (json) =>
  json
    .replace(/^\{|\}$/g, "")
    .replace(/ \[\d+ characters left out\] /, " … ")
    .replace(/(^|,) ?"(\w+)": ?/g, (_, comma, name) => `${comma && ", "}${name}: `);

export const Inbox = ({ holds, current, query }) => html`
  <ul class="inbox" aria-label="Held calls">
    ${holds.map(
      (hold) => html`
        <li key=${hold.id}>
          <a href=${holdHref(hold.id, query)} aria-current=${hold.id === current ? "true" : null}>
            <strong>${visible(toolName(hold.call.tool))}</strong>
            <${Standing} hold=${hold} />
            <${Brief} value=${plainer(hold.preview)} />
            <small class="muted">
              ${hold.asks.map((ask) => ask.rule).join(", ")} · ${visible(hold.call.session.id)}
            </small>
          </a>
        </li>
      `,
    )}
  </ul>
`;

/** How long a hold has left, or how it ended. */
export function Standing({ hold: { state, ruling, until } }) {
  const seconds = Math.ceil((new Date(until) - useNow()) / 1000);
  if (ruling) {
    const name = { timeout: `timed out, ${state}`, withdrawn: "withdrawn" }[ruling.how] ?? state;
    const tone = ruling.how === "withdrawn" ? null : ruling.approved ? "good" : "bad";
    return html`<${Badge} tone=${tone}>${name}<//>`;
  }
  if (state === "reviewing") return html`<${Badge} dot tone="violet">with the reviewer<//>`;
  return html`
    <${Badge} dot tone=${seconds < URGENT_SECONDS ? "bad" : "warn"}>
      ${seconds > 0 ? `${duration(seconds)} left` : "time is up"}
    <//>
  `;
}
