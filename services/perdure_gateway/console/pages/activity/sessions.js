// The same entries, a row for each session, with a mark for each of its calls.
import { count, number } from "../../format.js";
import { Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { VERDICT_TONES } from "../../parts/verdict.js";
import { visible } from "../../parts/viewer.js";
import { href } from "../../router.js";
import { html } from "../../ui.js";
import { text } from "./summary.js";

const MARKS = 32;
const REFUSING = ["block", "lockdown"];

/** `entries` are newest first, and so are the sessions. A call has its latest verdict. */
function sessionsIn(entries) {
  const sessions = new Map();
  for (const { event, time, index } of entries.filter((entry) => entry.event.session)) {
    const id = text(event.session);
    if (!sessions.has(id)) sessions.set(id, { id, time, event, entries: 0, calls: new Map() });
    const session = sessions.get(id);
    const call = event.call_id ?? index;
    session.entries += 1;
    if (["call", "verdict"].includes(event.kind) && !session.calls.get(call)) {
      session.calls.set(call, event.verdict?.action);
    }
  }
  return [...sessions.values()].map((each) => ({ ...each, actions: [...each.calls.values()] }));
}

function Marks({ actions }) {
  if (!actions.length) return null;
  return html`
    <span class="activity-marks" role="img" aria-label=${count(actions.length, "call")}>
      ${actions.slice(0, MARKS).reverse().map(
        (action) => html`<i title=${action} class=${(action !== "allow" && VERDICT_TONES[action]) || "plain"} />`,
      )}
    </span>
  `;
}

const Name = ({ id, event }) => html`
  <a class="row-link" href=${href("/activity", { session: id })}>${visible(id)}</a>
  <div class="muted">${visible([event.source, event.client, event.machine].filter(Boolean).map(text).join(" · "))}</div>
`;

function Refused({ actions }) {
  const refused = actions.filter((action) => REFUSING.includes(action)).length;
  return html`<span class=${refused ? "fault" : "muted"}>${number(refused)}</span>`;
}

const COLUMNS = [
  { name: "Session", kind: "wide", cell: (session) => html`<${Name} ...${session} />` },
  { name: "Latest verdicts", kind: "optional", cell: ({ actions }) => html`<${Marks} actions=${actions} />` },
  { name: "Calls", kind: "number", cell: ({ actions }) => number(actions.length) },
  { name: "Blocked", kind: "number", cell: ({ actions }) => html`<${Refused} actions=${actions} />` },
  { name: "Entries", kind: "number optional", cell: ({ entries }) => number(entries) },
  { name: "Last seen", kind: "optional", cell: ({ time }) => html`<${Time} at=${time} />` },
];

export const Sessions = ({ entries, empty }) =>
  html`<${Table} label="Sessions" columns=${COLUMNS} rows=${sessionsIn(entries)} rowKey=${(one) => one.id} empty=${empty} />`;
