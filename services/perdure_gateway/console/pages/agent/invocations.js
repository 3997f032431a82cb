// The Timeline tab: an agent's invocations and milestones, beside the calls of one invocation.
import { duration } from "../../format.js";
import { useGet } from "../../hooks.js";
import { Empty } from "../../parts/empty.js";
import { Icon } from "../../parts/icon.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { href, useQuery } from "../../router.js";
import { useMay } from "../../session.js";
import { html } from "../../ui.js";
import { KINDS } from "./kinds.js";
import { agentHref, agentUrl } from "./names.js";
import { Status } from "./status.js";
import { Timeline } from "./timeline.js";

const PAGE = 20;

export function Invocations({ id, agent, reload }) {
  const [{ before, invocation }] = useQuery();
  const query = { before, limit: PAGE };
  const page = useGet(`${agentUrl(id)}/invocations`, query, { keep: true, version: agent.entries });
  const mayInspect = useMay("inspect");

  function draw({ invocations, milestones, before: next }) {
    const running = invocations.find((one) => one.status === "running");
    const chosen = invocation ?? (running ?? invocations[0])?.index;
    const items = [...milestones, ...invocations].sort((a, b) => b.index - a.index);
    const link = (index) => agentHref(id, "", { before, invocation: index });
    return html`
      <div class="invocations">
        <${Panel} flush title="Invocations">
          <ol tabindex="0" aria-label="Invocations and milestones, newest first">
            ${items.map((item) =>
              item.kind
                ? html`<${Milestone} key=${`m${item.index}`} ...${item} />`
                : html`<${Item} key=${item.index} one=${item} href=${link(item.index)}
                    isCurrent=${mayInspect && item.index === Number(chosen)} />`,
            )}
          </ol>
          <${Pager} name="before" next=${next} />
        <//>
        ${chosen !== undefined && mayInspect
          ? html`<${Timeline} key=${chosen} id=${id} index=${chosen} version=${agent.entries} reload=${reload} />`
          : html`<${Panel} flush><${NoTimeline} id=${id} mayInspect=${mayInspect} /><//>`}
      </div>
    `;
  }
  return html`<${Loaded} state=${page}>${draw}<//>`;
}

function Item({ one, href, isCurrent }) {
  const seconds = one.finished_at && (new Date(one.finished_at) - new Date(one.accepted_at)) / 1000;
  return html`
    <li>
      <a href=${href} aria-current=${isCurrent ? "true" : null}>
        <strong class="mono">${visible(one.method)}</strong>
        <${Status} of=${one.status} />
        <small><${Time} at=${one.accepted_at} /> · ${visible(one.caller)}</small>
        <small>${one.finished_at && duration(Math.max(seconds, 0))}</small>
      </a>
    </li>
  `;
}

function Milestone({ kind, at, executor }) {
  const { icon, name, tone = "plain" } = KINDS[kind];
  return html`
    <li class=${`milestone ${tone}`}>
      <${Icon} name=${icon} /><span title=${executor}>${executor ? `Moved to ${executor}` : name}</span><${Time} at=${at} as="clock" />
    </li>
  `;
}

const NoTimeline = ({ id, mayInspect }) =>
  mayInspect
    ? html`<${Empty} icon="activity" title="No invocation of its own yet">
        <a href=${agentHref(id, "invoke")}>Invoke a method</a>, and its calls appear here as they happen.
      <//>`
    : html`<${Empty} icon="lock" title="Its calls are for operators">
        An agent's log may hold secrets. <a href=${href("/activity", { agent: id })}>The record</a> has the same calls, redacted.
      <//>`;
