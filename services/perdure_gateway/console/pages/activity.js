import { withQuery } from "../api.js";
import { count, number } from "../format.js";
import { Badge } from "../parts/badge.js";
import { Button } from "../parts/button.js";
import { Empty } from "../parts/empty.js";
import { Field, Search } from "../parts/field.js";
import { Notice, ProblemNotice } from "../parts/notice.js";
import { Panel } from "../parts/page.js";
import { Pager } from "../parts/table.js";
import { VERDICT_TONES } from "../parts/verdict.js";
import { visible } from "../parts/viewer.js";
import { href, usePlace, useQuery } from "../router.js";
import { html, useState } from "../ui.js";
import { useFeed } from "./activity/feed.js";
import { Heading } from "./activity/heading.js";
import { PERIODS, startOf } from "./activity/periods.js";
import { Sessions } from "./activity/sessions.js";
import { Entries } from "./activity/summary.js";

const ROWS = 100;
const ENTRIES_OF_SESSIONS = 500;

const KINDS = `call verdict hold decision result denial invocation agent session exchange report
  containment deployment rules settings token person secret key alert flag correction`.split(/\s+/);
const MENUS = {
  kind: ["Kind", [["", "Any kind"], ...KINDS]],
  verdict: ["Verdict", [["", "Any verdict"], ...Object.keys(VERDICT_TONES)]],
  source: ["Source", [["", "Any source"], "agent", "hook", "mcp", "proxy", "browser", "guard", "workspace"]],
  since: ["Period", PERIODS],
};
// These come from links.
const CHIPS = ["session", "machine", "agent", "tool", "outcome", "call_id", "hold", "about", "until"];
const FILTERS = ["text", ...Object.keys(MENUS), ...CHIPS];

export default function Activity() {
  const isBySession = usePlace().path.endsWith("/sessions");
  const [query, change] = useQuery();
  const [isPaused, setPaused] = useState(false);
  const filters = Object.fromEntries(FILTERS.filter((name) => query[name]).map((name) => [name, query[name]]));
  const isNewest = query.before == null;
  const isLive = isNewest && !isPaused;
  const feed = useFeed(filters, { before: query.before, isLive, limit: isBySession ? ENTRIES_OF_SESSIONS : ROWS });
  const empty = html`<${Nothing} feed=${feed} isFiltered=${Object.keys(filters).length > 0} />`;
  const table = withQuery("/v1/record/table", { ...filters, since: startOf(filters.since) });
  return html`
    <${Heading} filters=${filters}>
      ${isLive && !feed.error && html`<${Badge} dot tone="good">Live<//>`}
      ${isNewest &&
      html`<${Button} icon=${isPaused ? "play" : "pause"} onClick=${() => setPaused(!isPaused)}>
        ${isPaused ? "Follow" : "Pause"}
      <//>`}
      <${Button} icon="download" href=${table} download="record.csv">Export CSV<//>
    <//>
    <${Filters} filters=${filters} change=${(changes, options) => change({ ...changes, before: null }, options)} />
    <${ProblemNotice} error=${feed.error} />
    ${feed.isBehind && html`<${Notice} tone="warn">The record is catching up, so the newest events may be missing.<//>`}
    <${Panel} flush class="activity">
      <${isBySession ? Sessions : Entries} label="Entries" entries=${feed.entries} empty=${empty} />
      <${Pager} name="before" next=${feed.isFilled ? feed.older : null}>${extentOf(feed)}<//>
    <//>
  `;
}

function Filters({ filters, change }) {
  const chips = CHIPS.filter((name) => filters[name]);
  return html`
    <div class="filters">
      <${Search} label="Search the record" value=${filters.text} onChange=${(text) => change({ text }, { replace: true })} />
      ${Object.entries(MENUS).map(([name, [label, options]]) => {
        const value = filters[name] ?? "";
        const isListed = options.some((one) => [one].flat()[0] === value);
        return html`
          <${Field} unlabelled label=${label} options=${isListed ? options : [...options, value]} value=${value}
            onChange=${(chosen) => change({ [name]: chosen })} />
        `;
      })}
    </div>
    ${chips.length > 0 &&
    html`<div class="row">
      ${chips.map(
        (name) => html`
          <${Button} small icon="x" class="icon-last activity-chip" title="Remove this filter" onClick=${() => change({ [name]: null })}>
            <span>${name.replace("_", " ")}: ${visible(filters[name])}</span>
          <//>
        `,
      )}
    </div>`}
  `;
}

function extentOf({ entries, older, isFilled, pages }) {
  const isCutShort = older != null && pages > 0 && older !== entries.at(-1)?.index;
  const searched = isCutShort && `${isFilled ? "Searched" : "Searching,"} back to entry ${number(older)}`;
  const span = entries.length && `${count(entries.length, "entry", "entries")}, from ${number(entries.at(-1).index)} to ${number(entries[0].index)}`;
  return [span, searched].filter(Boolean).join(". ") || undefined;
}

function Nothing({ feed, isFiltered }) {
  if (feed.error) return html`<${Empty} icon="activity" title="The record could not be read">The message above says why.<//>`;
  if (!feed.isFilled) return html`<p class="loading" aria-busy="true">Searching…</p>`;
  if (feed.older != null) return html`<${Empty} icon="search" title="Nothing so far">Next looks further back.<//>`;
  return isFiltered
    ? html`<${Empty} icon="search" title="No entry matches">
        Text is found from the start of a word. Try less of it, or <a href=${href("/activity")}>clear the filters</a>.
      <//>`
    : html`<${Empty} icon="activity" title="No session has made a call yet" command="perdure guard install">
        Invoke an agent, or put an enrolled machine's coding agents under the rules. Their calls appear here as they are made.
      <//>`;
}
