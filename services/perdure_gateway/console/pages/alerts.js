import { useGet } from "../hooks.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/loaded.js";
import { PageHeader, Panel } from "../parts/page.js";
import { Pager } from "../parts/table.js";
import { Tabs } from "../parts/tabs.js";
import { href, useQuery } from "../router.js";
import { html } from "../ui.js";
import { useSearch } from "./activity/feed.js";
import { Proposals } from "./alerts/proposals.js";
import { Signals } from "./alerts/signals.js";

const PAGE = 30;

const EMPTY = {
  alert: html`
    <${Empty} icon="bell" title="No alerts">
      One comes when a rule locks a session down, a hook goes quiet or an MCP server changes a tool. To hear of
      them elsewhere, set <code>PERDURE_ALERT_WEBHOOK_URL</code>.
    <//>
  `,
  flag: html`
    <${Empty} icon="flag" title="No flags">
      Investigators raise them when they read finished sessions. Turn them on in${" "}
      <a href=${href("/settings")}>Settings</a>. The calls that a rule has flagged are in${" "}
      <a href=${href("/activity", { verdict: "flag" })}>Activity</a>.
    <//>
  `,
};

export default function Alerts() {
  const [{ tab }] = useQuery();
  const pending = useGet("/v1/proposals", { state: "pending" }, { every: 10 }).data;
  const waiting = pending?.proposals.length ? `${pending.proposals.length}${pending.cursor ? "+" : ""}` : null;
  const tabs = [
    { name: "Alerts", href: href("/alerts"), current: !["flags", "proposals"].includes(tab) },
    { name: "Flags", href: href("/alerts", { tab: "flags" }), current: tab === "flags" },
    { name: "Proposed rules", href: href("/alerts", { tab: "proposals" }), current: tab === "proposals", count: waiting },
  ];
  return html`
    <${PageHeader} title="Alerts and flags" description="What the system has noticed, and what investigators think you should see." />
    <${Tabs} label="Alerts and flags" tabs=${tabs} />
    ${tab === "proposals"
      ? html`<${Proposals} />`
      : html`<${Feed} kind=${tab === "flags" ? "flag" : "alert"} proposals=${pending?.proposals} />`}
  `;
}

function Feed({ kind, proposals }) {
  const [{ before }] = useQuery();
  const page = useSearch({ kind, before, limit: PAGE }, { every: 5 });
  return html`
    <${Panel} flush>
      <${Loaded} state=${page}>
        ${({ entries, more, reached }) => html`
          ${entries.length || before
            ? html`<${Signals} entries=${entries} proposals=${proposals} />`
            : EMPTY[kind]}
          <${Pager} name="before" next=${more ? reached : null}>
            ${!entries.length && before ? "There are no older ones." : null}
          <//>
        `}
      <//>
    <//>
  `;
}
