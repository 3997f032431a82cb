// The Entries tab: the agent's log as it is stored, newest first.
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Button } from "../../parts/button.js";
import { Dialog } from "../../parts/dialog.js";
import { Empty } from "../../parts/empty.js";
import { Field, Search } from "../../parts/field.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager, Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { Brief, Json } from "../../parts/viewer.js";
import { useQuery } from "../../router.js";
import { html } from "../../ui.js";
import { KINDS, describe } from "./kinds.js";
import { agentHref, agentUrl } from "./names.js";
import { TONES } from "./status.js";

const PAGE = 50;
const MENU = [["", "Any kind"], ...Object.keys(KINDS).sort()];

export function Entries({ id, agent }) {
  const [query, change] = useQuery();
  const { text, kind, call, cursor, entry } = query;
  const wanted = { agent: id, text, kind, call, cursor, limit: PAGE };
  const page = useGet("/v1/search", wanted, { keep: true, version: cursor ? null : agent.entries });
  const filter = (changes) => change({ ...changes, cursor: null }, { replace: true });
  const link = ({ index }) => agentHref(id, "entries", { ...query, entry: index });
  const columns = [
    { name: "Index", kind: "number", cell: (one) => html`<a class="row-link" href=${link(one)}>${one.index}</a>` },
    { name: "Time", kind: "optional muted", cell: (one) => html`<${Time} at=${one.at} as="exact" />` },
    { name: "Kind", cell: (one) => html`<${Badge} tone=${TONES[one.outcome] ?? describe(one).tone}>${one.kind}<//>` },
    { name: "Call", kind: "number optional muted", cell: (one) => one.start },
    { name: "Says", kind: "wide", cell: (one) => html`<${Brief} value=${describe(one).text} />` },
  ];
  const empty = html`<${Empty} icon="search" title="No entry matches">Try less text, or another kind.<//>`;
  return html`
    <div class="filters" role="search">
      <${Search} label="Search the entries" value=${text} onChange=${(text) => filter({ text })} />
      <${Field} unlabelled label="Kind" options=${MENU} value=${kind ?? ""} onChange=${(kind) => filter({ kind })} />
      ${call && html`<${Button} icon="x" onClick=${() => filter({ call: null })}>Only call ${call}<//>`}
    </div>
    <${Panel} flush>
      <${Loaded} state=${page}>
        ${({ hits, cursor }) => html`
          <${Table} label="Entries" columns=${columns} rows=${hits.map((hit) => hit.entry)}
            rowKey=${(one) => one.index} empty=${empty} />
          <${Pager} next=${cursor} />
        `}
      <//>
    <//>
    ${entry && html`<${Entry} id=${id} index=${entry} onClose=${() => change({ entry: null }, { replace: true })} />`}
  `;
}

function Entry({ id, index, onClose }) {
  const page = useGet(`${agentUrl(id)}/oplog`, { since: index, limit: 1 });
  const draw = ({ entries: [entry] }) =>
    entry?.index === Number(index) ? html`<${Json} tall label="Entry" value=${entry} />` : "The log has no such entry.";
  return html`<${Dialog} wide title=${`Entry ${index}`} onClose=${onClose}><${Loaded} state=${page}>${draw}<//><//>`;
}
