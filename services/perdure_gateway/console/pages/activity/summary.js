// An entry of the record in a few words.
import { day } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { SEVERITY_TONES, entryHref, gistOf } from "../../parts/happenings.js";
import { Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { Verdict } from "../../parts/verdict.js";
import { Brief, visible } from "../../parts/viewer.js";
import { href } from "../../router.js";
import { html } from "../../ui.js";

/** A guard's entry may hold anything, in any field. */
export const text = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));

/** The tool, or whatever else the event is about. */
export function subjectOf({ call, name }) {
  return [call?.tool?.server, call?.tool?.name].filter(Boolean).map(text).join("/") || text(name);
}

function saidBy(event) {
  const { call, details } = event;
  const own = event.kind === "result" ? (event.error?.message ?? call?.result?.text) : (gistOf(call?.args) ?? details);
  return event.text || event.ruling?.note || own;
}

export function Outcome({ event: { kind, verdict, outcome, ruling, severity } }) {
  if (ruling) return html`<${Badge} tone=${ruling.approved ? "good" : "bad"}>${ruling.approved ? "approved" : "denied"}<//>`;
  if (verdict && !(outcome && verdict.action === "allow")) return html`<${Verdict} action=${text(verdict.action)} />`;
  if (outcome) return html`<${Badge} tone=${outcome === "ok" ? "good" : "bad"}>${text(outcome)}<//>`;
  if (kind === "denial") return html`<${Badge} tone="bad">denied<//>`;
  return severity && html`<${Badge} tone=${SEVERITY_TONES[severity]}>${text(severity)}<//>`;
}

export const SessionLink = ({ session }) =>
  html`<a class="activity-session" title=${text(session)} href=${href("/activity", { session })}>${visible(text(session))}</a>`;

function What({ index, event }) {
  const said = saidBy(event);
  return html`
    <div class="activity-what">
      <a class="row-link" href=${entryHref(index)}>
        <span class="activity-kind">${[event.kind, event.action].map(text).join(" ").trim()}</span>
        ${" "}${visible(subjectOf(event))}
      </a>
      ${said && html`<${Brief} value=${said} />`}
    </div>
  `;
}

const COLUMNS = [
  { name: "Entry", kind: "number optional", cell: ({ index }) => html`<span class="muted">${index}</span>` },
  {
    name: "Time",
    cell: ({ time }) => html`<span class="muted"><${Time} at=${time} as=${day(time) === day(Date.now()) ? "clock" : "full"} /></span>`,
  },
  { name: "Event", kind: "wide", cell: (entry) => html`<${What} ...${entry} />` },
  { name: "Outcome", cell: ({ event }) => html`<${Outcome} event=${event} />` },
  {
    name: "Session or person",
    kind: "optional",
    cell: ({ event }) =>
      event.session
        ? html`<${SessionLink} session=${event.session} />`
        : html`<span class="activity-session muted">${visible(text(event.by || event.machine))}</span>`,
  },
];

export const Entries = ({ label, entries, current, empty }) => html`
  <${Table} label=${label} columns=${COLUMNS} rows=${entries} rowKey=${(entry) => entry.index}
    isCurrent=${(entry) => entry.index === current} empty=${empty} />
`;
