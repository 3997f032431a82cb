// What the draft would have done to the calls in the record.
import { clock, count, day, number } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { Chart } from "../../parts/chart.js";
import { Empty } from "../../parts/empty.js";
import { entryHref } from "../../parts/happenings.js";
import { Icon } from "../../parts/icon.js";
import { Notice } from "../../parts/notice.js";
import { Stat } from "../../parts/page.js";
import { Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { Verdict } from "../../parts/verdict.js";
import { Brief, visible } from "../../parts/viewer.js";
import { html } from "../../ui.js";
import { SessionLink, subjectOf } from "../activity/summary.js";

const DAY_SECONDS = 86_400;
const LEAST_BARS = 24;
const MOST_BARS = 400;
const BLIND_SPOTS = 5;

export function Backtest({ page, changes, isDone }) {
  const { summary } = page;
  if (isDone && !summary.calls) {
    return html`<${Empty} icon="activity" title="No call was made in this period">Choose a longer one, or come back once agents have run.<//>`;
  }
  const total = (name) => summary.intervals.reduce((sum, interval) => sum + interval[name], 0);
  return html`
    ${!isDone && html`<progress aria-label="Entries read" value=${page.read} max=${page.entries || 1} />`}
    <div class="stats">
      <${Stat} name="Calls judged" value=${number(summary.calls)} />
      <${Stat} name="Would change" value=${number(summary.changed)} />
      <${Stat} name="Stricter" value=${number(total("stricter"))} tone=${total("stricter") ? "bad" : null} />
      <${Stat} name="Looser" value=${number(total("looser"))} tone=${total("looser") ? "warn" : null} />
    </div>
    ${summary.intervals.length > 0 && html`<${OverTime} summary=${summary} />`}
    <${Caveats} page=${page} />
    <div class="rules-tallies">
      <${Tally} title="From the recorded verdict to the draft's" none="No verdict changes."
        rows=${summary.shifts.map((shift) => [html`<${Shift} ...${shift} />`, shift.calls])} />
      <${Tally} title="Calls that each rule matches" none="No rule matches a call."
        rows=${Object.entries(summary.matches).filter(([, calls]) => calls)} />
    </div>
    ${changes.length > 0 &&
    html`<div class="stack tight">
      <h3>${changes.length < summary.changed ? `The first ${changes.length} calls` : "The calls"} that would change</h3>
      <div class="rules-calls activity"><${ChangedCalls} calls=${changes} /></div>
      ${changes.length < summary.changed && html`<p class="muted"><code>perdure rules backtest</code> lists them all.</p>`}
    </div>`}
  `;
}

function OverTime({ summary: { intervals, interval_seconds: seconds } }) {
  const byStart = new Map(intervals.map((interval) => [Date.parse(interval.start), interval]));
  const [first, last] = [Math.min(...byStart.keys()), Math.max(...byStart.keys())];
  const length = Math.min(Math.max((last - first) / (seconds * 1000) + 1, LEAST_BARS), MOST_BARS);
  const starts = Array.from({ length }, (_, bar) => last - (length - 1 - bar) * seconds * 1000);
  const values = (of) => starts.map((start) => (byStart.has(start) ? of(byStart.get(start)) : 0));
  const series = [
    { name: "Stricter", tone: "bad", values: values((one) => one.stricter) },
    { name: "Looser", tone: "warn", values: values((one) => one.looser) },
    { name: "Other terms", tone: "violet", values: values((one) => one.changed - one.stricter - one.looser) },
    { name: "Unchanged", tone: "plain", values: values((one) => one.calls - one.changed) },
  ];
  const time = (at) => (seconds < 60 ? clock(at) : clock(at).slice(0, 5));
  const dayAndTime = (at) => `${day(at).slice(5)} ${time(at)}`;
  const formatLabel = seconds >= DAY_SECONDS ? day : day(starts[0]) === day(Date.now()) ? time : dayAndTime;
  return html`<${Chart} bars title="Calls over time" height=${190} labels=${starts} series=${series} formatLabel=${formatLabel} />`;
}

function Caveats({ page: { summary, is_current: isCurrent } }) {
  const spots = summary.blind_spots.slice(0, BLIND_SPOTS).map(({ rule, field }) => `${rule} reads ${field}`);
  return html`
    ${!isCurrent && html`<${Notice} tone="warn">The record was catching up, so the newest calls may be missing.<//>`}
    ${summary.uncertain > 0 &&
    html`<${Notice} tone="warn" title=${`${count(summary.uncertain, "call")} could go either way`}>
      The record hides what a rule reads there: ${visible(spots.join("; "))}.
    <//>`}
  `;
}

function Tally({ title, none, rows }) {
  const most = Math.max(...rows.map(([, calls]) => calls));
  return html`
    <div class="stack tight">
      <h3>${title}</h3>
      ${!rows.length && html`<p class="muted">${none}</p>`}
      <div class="rules-tally">
        ${rows.toSorted((a, b) => b[1] - a[1]).map(
          ([name, calls]) => html`<span>${name}</span><i style=${{ width: `${(100 * calls) / most}%` }} /><b>${number(calls)}</b>`,
        )}
      </div>
    </div>
  `;
}

const Shift = ({ stage, recorded, draft }) => html`
  <span class="rules-shift">
    <${Verdict} action=${recorded} /><${Icon} name="arrow-right" /><span class="unseen">becomes</span>
    <${Verdict} action=${draft} />${stage === "result" && html`<span class="muted">result</span>`}
    ${recorded === draft && html`<span class="muted">other terms</span>`}
  </span>
`;

const Call = ({ call }) => html`
  <div class="activity-what">
    <a class="row-link" href=${entryHref(call.index)}>${visible(subjectOf({ call }))}</a>
    <${Brief} value=${call.preview} />
    ${call.hidden.length > 0 && html`<${Badge} tone="warn" title=${call.hidden.join(", ")}>uncertain<//>`}
  </div>
`;

const COLUMNS = [
  { name: "Time", kind: "optional", cell: ({ time }) => html`<span class="muted"><${Time} at=${time} as="full" /></span>` },
  { name: "Call", kind: "wide", cell: (call) => html`<${Call} call=${call} />` },
  { name: "Verdict", cell: ({ stage, recorded, draft }) => html`<${Shift} stage=${stage} recorded=${recorded.action} draft=${draft.action} />` },
  { name: "Rule", kind: "optional", cell: ({ recorded, draft }) => draft.rules[0] ?? html`<s class="muted">${recorded.rules[0]}</s>` },
  { name: "Session", kind: "optional", cell: ({ session }) => session && html`<${SessionLink} session=${session} />` },
];

export const ChangedCalls = ({ calls, empty }) => html`
  <${Table} label="Calls that would change" columns=${COLUMNS} rows=${calls} rowKey=${(call) => call.index} empty=${empty} />
`;
