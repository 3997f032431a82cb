// The Logs tab: what the agent and its tools printed.
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Empty } from "../../parts/empty.js";
import { Search } from "../../parts/field.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager, Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { useQuery } from "../../router.js";
import { html } from "../../ui.js";
import { agentHref } from "./names.js";

const PAGE = 100;

export function Logs({ id, agent }) {
  const [{ text, cursor }, change] = useQuery();
  const wanted = { agent: id, kind: "log", text, cursor, limit: PAGE };
  const page = useGet("/v1/search", wanted, { keep: true, version: cursor ? null : agent.entries });
  const source = ({ start }) =>
    start === undefined ? "The agent" : html`<a href=${agentHref(id, "entries", { call: start })}>Call ${start}</a>`;
  const columns = [
    { name: "Time", kind: "muted", cell: (line) => html`<${Time} at=${line.at} as="exact" />` },
    { name: "From", kind: "optional muted", cell: source },
    { name: "Stream", kind: "optional", cell: ({ stream }) => html`<${Badge} tone=${stream === "stderr" && "warn"}>${stream}<//>` },
    { name: "Line, newest first", kind: "wide", cell: (line) => html`<span class="mono lines">${visible(line.text)}</span>` },
  ];
  const empty = text
    ? html`<${Empty} icon="search" title="No line matches">Try less text.<//>`
    : html`<${Empty} icon="file" title="It has printed nothing">
        Use <code>print</code> or <code>logging</code> in the agent or its tools. A replay repeats no line.
      <//>`;
  return html`
    <div class="filters" role="search">
      <${Search} label="Search the lines" value=${text}
        onChange=${(text) => change({ text, cursor: null }, { replace: true })} />
    </div>
    <${Panel} flush>
      <${Loaded} state=${page}>
        ${({ hits, cursor }) => html`
          <${Table} label="Lines" columns=${columns} rows=${hits.map((hit) => hit.entry)}
            rowKey=${(line) => line.index} empty=${empty} />
          <${Pager} next=${cursor} />
        `}
      <//>
    <//>
  `;
}
