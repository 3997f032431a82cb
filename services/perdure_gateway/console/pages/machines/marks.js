// What a machine's state and its report come to, in a word or two.
import { path } from "../../api.js";
import { count } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { href } from "../../router.js";
import { html } from "../../ui.js";

const MEASURES = { quarantine: "quarantined", restrict: "restricted", lockdown: "locked down" };

export const FAULTS = {
  link: "link down",
  policy: "policy refused",
  upload: "entries unsent",
  "spool-full": "spool full",
  "record-rewritten": "record rewritten",
};

export const machineHref = (name) => href(path`/machines/${name}`);

export const Measure = ({ of }) =>
  html`<${Badge} tone=${of === "restrict" ? "warn" : "bad"}>${MEASURES[of]}<//>`;

export function State({ machine: { state, online, contained } }) {
  const name = state === "enrolled" ? (online ? "online" : "offline") : state;
  return html`
    <span class="row">
      <${Badge} dot tone=${{ online: "good", offline: "warn", invited: "info" }[name]}>${name}<//>
      ${contained.map((measure) => html`<${Measure} of=${measure} />`)}
    </span>
  `;
}

/** `[tone, words]` for all that a person should look at, the gravest first. */
export function concernsOf({ quiet, faults, clients, shadow, findings, findings_left_out }) {
  const unwired = clients.filter((client) => client.fault).length;
  const found = findings.length + findings_left_out;
  return [
    quiet.length && ["bad", "inline enforcement quiet"],
    ...faults.map((fault) => ["bad", FAULTS[fault.kind] ?? fault.kind]),
    unwired && ["bad", count(unwired, "broken hook")],
    shadow.length && ["violet", `${shadow.length} shadow AI`],
    found && ["warn", count(found, "config finding")],
  ].filter(Boolean);
}
