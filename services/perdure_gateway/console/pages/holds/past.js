import { Happenings } from "../../parts/happenings.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { href } from "../../router.js";
import { html } from "../../ui.js";
import { useSearch } from "../activity/feed.js";

const READ = 60;
const SHOWN = 12;
const AFTER_A_CALL = ["verdict", "hold", "decision", "result"];

export function Past({ session }) {
  const page = useSearch(session && { session, limit: READ }, { every: 5 });
  const all = html`<a href=${href("/activity", { session })}><small>The whole session</small></a>`;
  return html`
    <${Panel} flush title="The session's recent past" actions=${session && all}>
      <${Loaded} state=${page}>
        ${(page) => {
          const entries = byCall(page?.entries ?? []).slice(0, SHOWN);
          return entries.length
            ? html`<${Happenings} label="Newest first" entries=${entries} />`
            : html`<p class="panel-body muted">The record has nothing of this session yet.</p>`;
        }}
      <//>
    <//>
  `;
}

/** One line for each call, marked with what became of it. The newest come first, here and there. */
function byCall(entries) {
  const ofCall = Map.groupBy(entries.toReversed(), ({ event }) => event.call_id);
  const marksOf = (call) => ofCall.get(call).flatMap(({ event }) => [event.verdict?.action, event.outcome]);
  return entries
    .filter(({ event }) => !AFTER_A_CALL.includes(event.kind))
    .map((entry) => (entry.event.kind === "call" ? { ...entry, marks: marksOf(entry.event.call_id) } : entry));
}
