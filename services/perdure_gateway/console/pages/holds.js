import { useGet } from "../hooks.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/loaded.js";
import { NeedsRole } from "../parts/needs-role.js";
import { PageHeader, Panel } from "../parts/page.js";
import { Pager } from "../parts/table.js";
import { Tabs } from "../parts/tabs.js";
import { href, useQuery } from "../router.js";
import { useMay } from "../session.js";
import { classes, html } from "../ui.js";
import { Hold } from "./holds/hold.js";
import { holdHref, Inbox } from "./holds/inbox.js";

const PAGE = 50;

export default function Holds({ id }) {
  const mayDecide = useMay("decide");
  return html`
    <div class=${classes("holds stack", id && mayDecide && "chosen")}>
      <${PageHeader} title="Holds" description="Calls that a rule has stopped until somebody decides." />
      ${mayDecide
        ? html`<${Desk} id=${id} />`
        : html`<${NeedsRole} title="Holds are for approvers and admins">
            A held call's arguments are shown whole, and may hold secrets.
          <//>`}
    </div>
  `;
}

// No hold is ever chosen for the reader: the call above Approve must be the one that they picked.
function Desk({ id }) {
  const [{ state, cursor }] = useQuery();
  const isDecided = state === "decided";
  const query = { state: isDecided ? state : null, cursor };
  const page = useGet("/v1/holds", { ...query, limit: PAGE }, { every: isDecided ? 10 : 2 });
  const holds = page.data?.holds ?? [];
  const waiting = isDecided || !page.data || cursor ? null : `${holds.length}${page.data.cursor ? "+" : ""}`;
  const next = !isDecided && holds.find((hold) => hold.id !== id);
  const tabs = [
    { name: "Waiting", href: href("/holds"), current: !isDecided, count: waiting },
    { name: "Decided", href: href("/holds", { state: "decided" }), current: isDecided },
  ];
  return html`
    <${Tabs} label="Holds" tabs=${tabs} />
    <div class=${classes("desk", (id || holds.length > 0) && "beside")}>
      <${Panel} flush class="desk-list">
        <${Loaded} state=${page}>
          ${(page) => html`
            ${holds.length
              ? html`<${Inbox} holds=${holds} current=${id} query=${query} />`
              : html`<${None} isDecided=${isDecided} />`}
            <${Pager} next=${page.cursor} />
          `}
        <//>
      <//>
      ${id
        ? html`<${Hold} key=${id} id=${id} back=${href("/holds", query)}
            next=${next && holdHref(next.id, query)} onDecided=${page.reload} />`
        : holds.length > 0 &&
          html`<div class="desk-idle">
            <${Empty} icon="hand" title="Choose a call">
              You will see its arguments, the rule that holds it, and what its session did before.
            <//>
          </div>`}
    </div>
  `;
}

const None = ({ isDecided }) => html`
  <${Empty} icon=${isDecided ? "inbox" : "circle-check"}
    title=${isDecided ? "Nothing has been decided" : "Nothing is waiting"}>
    A call comes here when a <a href=${href("/rules")}>rule</a> with <code>action: ask</code> matches it.
  <//>
`;
