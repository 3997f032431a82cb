import { get, path } from "../api.js";
import { number } from "../format.js";
import { useGet, useLoad } from "../hooks.js";
import { Button } from "../parts/button.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/loaded.js";
import { Notice } from "../parts/notice.js";
import { Facts, PageHeader, Panel } from "../parts/page.js";
import { Tabs } from "../parts/tabs.js";
import { Time } from "../parts/time.js";
import { visible } from "../parts/viewer.js";
import { href } from "../router.js";
import { useMay } from "../session.js";
import { html } from "../ui.js";
import { Actions } from "./agent/actions.js";
import { Cards } from "./agent/cards.js";
import { Entries } from "./agent/entries.js";
import { Files } from "./agent/files.js";
import { Invocations } from "./agent/invocations.js";
import { Invoke } from "./agent/invoke.js";
import { Logs } from "./agent/logs.js";
import { agentHref, agentUrl } from "./agent/names.js";
import { Status } from "./agent/status.js";

const TABS = {
  "": { name: "Timeline", View: Invocations },
  invoke: { name: "Invoke", View: Invoke, needs: "operate" },
  files: { name: "Files", View: Files, needs: "inspect" },
  card: { name: "Card", View: Cards, needs: "inspect" },
  logs: { name: "Logs", View: Logs, needs: "inspect" },
  entries: { name: "Entries", View: Entries, needs: "inspect" },
};

const ADVICE = {
  interrupted: "It accepts invocations, and runs none until it is resumed.",
  parked: "Its code kept killing its worker. Resume it if the cause has gone, or update it first.",
  diverged: "A replay did not do what the log says. Find the cause with perdure replay, then update it.",
  corrupt: "Its log cannot be read. Restore the streams from a backup.",
};

export default function Agent({ app, type, name, tab = "" }) {
  const id = `${app}/${type}/${name}`;
  return html`<${OneAgent} key=${id} id=${id} app=${app} type=${type} name=${name} tab=${tab} />`;
}

/** Null for one that does not exist, which it may at any moment. */
async function find(id, signal) {
  try {
    return await get(agentUrl(id), null, { signal });
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

function OneAgent({ id, app, type, name, tab }) {
  const state = useLoad((signal) => find(id, signal), [], { every: 2 });
  const may = { operate: useMay("operate"), inspect: useMay("inspect") };
  const agent = state.data;
  const isAllowed = ({ needs }) => !needs || may[needs];
  const tabs = Object.entries(TABS)
    .filter(([key, one]) => isAllowed(one) && (agent || key === "invoke"))
    .map(([key, { name }]) => ({ name, href: agentHref(id, key), current: key === tab }));
  const trail = [
    { name: "Agents", href: href("/agents") },
    { name: app, href: href("/agents", { app }) },
    { name: type, href: href("/agents", { app, type }) },
  ];

  function view() {
    const { View } = TABS[tab];
    if (!isAllowed(TABS[tab])) return html`<${Panel} flush><${ForOperators} /><//>`;
    if (!agent && tab !== "invoke") return html`<${Missing} id=${id} mayInvoke=${may.operate} />`;
    return html`<${View} key=${tab} id=${id} agent=${agent} reload=${state.reload} />`;
  }

  return html`
    <${PageHeader} title=${name} heading=${visible(name)} trail=${trail}
      badge=${agent && html`<${Status} of=${agent.status} />`}>
      ${agent && may.operate && html`<${Actions} agent=${agent} reload=${state.reload} />`}
    <//>
    <${Loaded} state=${state}>
      ${() => html`
        ${agent && html`<${Summary} agent=${agent} />`}
        ${tabs.length > 1 && html`<${Tabs} label="Views of the agent" tabs=${tabs} />`}
        ${view()}
      `}
    <//>
  `;
}

function Summary({ agent }) {
  const facts = {
    Executor: html`<a class="mono" href=${href("/cluster")}>${agent.executor}</a>`,
    Revision: html`<span class="mono">${agent.revision}</span>`,
    Invocations: number(agent.invocations) + (agent.unfinished ? `, ${number(agent.unfinished)} unfinished` : ""),
    Entries: number(agent.entries),
    Created: html`<${Time} at=${agent.created_at} />`,
    "Last active": html`<${Time} at=${agent.updated_at} />`,
    Record: html`<a href=${href("/activity", { agent: agent.agent })}>Its activity</a>`,
  };
  return html`
    <${Facts} inline items=${facts} />
    ${agent.status in ADVICE &&
    html`<${Notice} tone=${agent.status === "interrupted" ? "warn" : "bad"} title=${`This agent is ${agent.status}`}>
      ${agent.reason && html`<p class="lines">${visible(agent.reason)}</p>`} ${ADVICE[agent.status]}
    <//>`}
    ${agent.warning &&
    html`<${Notice} tone="warn" title="A snapshot was due and could not be taken">${visible(agent.warning)}<//>`}
    ${useMay("inspect") && agent.status === "running" && html`<${Waits} agent=${agent} />`}
  `;
}

function Waits({ agent }) {
  const inspection = useGet(`${agentUrl(agent.agent)}/inspect`, null, { version: agent.entries });
  const { holds = [], promises = [] } = inspection.data ?? {};
  const mayDecide = useMay("decide");
  return html`
    ${holds.length > 0 &&
    html`<${Notice} tone="warn" title="It waits for a ruling">
      ${holds.map((hold) =>
        mayDecide
          ? html`<p><a href=${href(path`/holds/${hold}`)}>Decide the hold ${hold}</a></p>`
          : html`<p>An approver can decide the hold <code>${hold}</code>.</p>`,
      )}
    <//>`}
    ${promises.length > 0 &&
    html`<${Notice} title="It waits for a promise">
      ${promises.map((name) => html`<code>${visible(name)}</code>${" "}`)}
    <//>`}
  `;
}

const ForOperators = () => html`
  <${Empty} icon="lock" title="This is for operators">
    An agent's log and files may hold secrets. Sign in as an operator or an admin.
  <//>
`;

const Missing = ({ id, mayInvoke }) => html`
  <${Panel} flush>
    <${Empty} icon="bot" title="There is no such agent"
      action=${mayInvoke && html`<${Button} kind="primary" href=${agentHref(id, "invoke")}>Invoke it<//>`}>
      An agent exists from its first invocation until it is deleted.
    <//>
  <//>
`;
