// A row for each call and each other event, with a bar on one axis of time.
import { count, duration } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { Icon } from "../../parts/icon.js";
import { useNow } from "../../parts/time.js";
import { VERDICT_TONES } from "../../parts/verdict.js";
import { Brief, visible } from "../../parts/viewer.js";
import { useQuery } from "../../router.js";
import { html, useMemo } from "../../ui.js";
import { CallEntries } from "./call.js";
import { argumentsOf, describe } from "./kinds.js";
import { rowsOf, stateOf } from "./rows.js";
import { Status, TONES } from "./status.js";

const SPANS = { cut: "Cut short", held: "Held", waiting: "Waiting", error: "Failed", running: "Running" };

export function Waterfall({ id, timeline, version }) {
  const [{ call: opened }, change] = useQuery();
  const now = useNow();
  const rows = useMemo(() => rowsOf(timeline), [timeline]);
  const { invocation, entries } = timeline;
  const times = entries.map((entry) => Date.parse(entry.at));
  const began = Date.parse(timeline.began_at);
  const isOpen = timeline.since === null || rows.some(({ call }) => call && !call.end);
  const finished = invocation.finished_at ? Date.parse(invocation.finished_at) : now;
  const from = Math.min(...times, timeline.before === null ? began : Infinity);
  const to = Math.max(...times, isOpen ? finished : 0, from + 1);
  const share = (at) => `${((100 * (at - from)) / (to - from)).toFixed(2)}%`;
  const moves = rows.filter((row) => row.move).map(({ move }) => move);
  const rules = moves.map((move) => html`<i class=${`rule ${move.cut.length ? "bad" : "info"}`} style=${{ left: share(move.at) }} />`);
  const axis = { share, to, rules };

  return html`
    <div class="waterfall">
      <div class="lane axis" aria-hidden="true">
        <span>Calls</span>
        <span class="track">
          ${[from, (from + to) / 2, to].map((at) => html`<span>${duration(Math.max(at - began, 0) / 1000)}</span>`)}
        </span>
      </div>
      <ol aria-label="Calls and events, oldest first">
        ${rows.map((row) => {
          const isOpened = String(row.index) === opened;
          const toggle = () => change({ invocation: invocation.index, call: isOpened ? null : row.index }, { replace: true });
          const Lane = row.call ? CallLane : row.move ? MoveLane : EventLane;
          return html`
            <li key=${row.index}>
              <button type="button" class="lane" aria-expanded=${isOpened} onClick=${toggle}>
                <${Lane} ...${row} axis=${axis} />
              </button>
              ${isOpened && html`<${CallEntries} id=${id} index=${row.index} version=${row.call?.end ? null : version} />`}
            </li>
          `;
        })}
      </ol>
    </div>
  `;
}

function CallLane({ call, axis: { share, to, rules } }) {
  const { start, spans, attempts, verdicts, denials, ruling } = call;
  const seconds = Math.max((spans.at(-1).to ?? to) - spans[0].from, 0) / 1000;
  const said = new Map(verdicts.map((one) => [`${one.action}: ${one.contained ?? one.rules[0]}`, VERDICT_TONES[one.action]]));
  return html`
    <span class="what">
      <span class="name"><strong class="mono">${visible(start.tool)}</strong><${Brief} value=${argumentsOf(start)} /></span>
      <span class="marks">
        ${[...said].map(([text, tone]) => html`<${Badge} tone=${tone}>${text}<//>`)}
        ${ruling && html`<${Badge} tone=${ruling.approved ? "good" : "bad"}>${ruling.approved ? "approved" : "denied"} by ${ruling.by || ruling.how}<//>`}
        ${denials.length > 0 && html`<${Badge} tone="bad">${count(denials.length, "denial")}<//>`}
      </span>
    </span>
    <span class="track">
      ${rules}
      ${spans.map(
        ({ state, from, to: until = to }) => html`
          <i class=${`span span-${state} ${state === "cut" ? "bad" : (TONES[state] ?? "plain")}`}
            title=${`${SPANS[state] ?? state}, ${duration(Math.max(until - from, 0) / 1000)}`}
            style=${{ left: share(from), right: `calc(100% - ${share(until)})` }} />
        `,
      )}
    </span>
    <span class="how"><small>${duration(seconds)}${attempts > 1 && html`<br />${attempts} attempts`}</small><${Status} of=${stateOf(call)} /></span>
  `;
}

function MoveLane({ move: { at, from, to, cut }, axis }) {
  const tools = [...new Set(cut.map((call) => call.start.tool))].join(", ");
  return html`
    <span class=${`what event ${cut.length ? "bad" : "info"}`}>
      <span class="name">
        <${Icon} name=${cut.length ? "zap" : "server"} />
        <strong>${cut.length ? "Executor lost" : "Moved"}</strong>
        ${cut.length > 0 && html`<span class="brief">during ${visible(tools)}</span>`}
      </span>
      <small class="brief" title=${`From ${from} to ${to}`}>${to} took over</small>
    </span>
    <${Moment} at=${at} tone=${cut.length ? "bad" : "info"} axis=${axis} />
  `;
}

function EventLane({ entry, axis }) {
  const { name, icon, tone, text } = describe(entry);
  return html`
    <span class=${`what event ${tone}`}>
      <span class="name"><${Icon} name=${icon} /><span>${name}</span><${Brief} value=${text} /></span>
    </span>
    <${Moment} at=${Date.parse(entry.at)} tone=${tone} axis=${axis} />
  `;
}

const Moment = ({ at, tone, axis }) => html`
  <span class="track">${axis.rules}<i class=${`moment ${tone}`} style=${{ left: axis.share(at) }} /></span>
`;
