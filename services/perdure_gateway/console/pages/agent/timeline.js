// One invocation: what it was given, its calls along an axis of time, and what came of it.
import { duration } from "../../format.js";
import { useGet } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Loaded } from "../../parts/loaded.js";
import { Facts, Panel } from "../../parts/page.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { useQuery } from "../../router.js";
import { useMay } from "../../session.js";
import { html } from "../../ui.js";
import { Cancel } from "./actions.js";
import { agentUrl } from "./names.js";
import { Payloads } from "./payloads.js";
import { Status } from "./status.js";
import { Waterfall } from "./waterfall.js";

const END_OF_LOG = Number.MAX_SAFE_INTEGER;

export function Timeline({ id, index, version, reload }) {
  const [{ since, until }, change] = useQuery();
  const url = `${agentUrl(id)}/invocations/${encodeURIComponent(index)}`;
  const page = useGet(url, { since, before: until }, { keep: true, version });
  const mayOperate = useMay("operate");
  const turn = (place) => () => change({ invocation: index, since: null, until: null, call: null, ...place });

  function draw(timeline) {
    const { invocation, began_at } = timeline;
    const between = (from, to) => from && to && duration(Math.max(new Date(to) - new Date(from), 0) / 1000);
    const facts = {
      Accepted: html`<${Time} at=${invocation.accepted_at} as="full" />`,
      Queued: between(invocation.accepted_at, began_at),
      Ran: between(began_at, invocation.finished_at),
      Caller: visible(invocation.caller),
      Key: html`<span class="mono">${visible(invocation.key)}</span>`,
    };
    const actions = html`
      <${Status} of=${invocation.status} />
      ${mayOperate && !invocation.finished_at && html`<${Cancel} id=${id} invocation=${invocation} reload=${reload} />`}
    `;
    const [isFirst, isLast] = [timeline.before === null, timeline.since === null];
    return html`
      <${Panel} flush title=${html`<span class="method">${visible(invocation.method)}</span>`} actions=${actions}>
        <div class="panel-body"><${Facts} inline items=${facts} /></div>
        ${timeline.entries.length
          ? html`<${Waterfall} id=${id} timeline=${timeline} version=${version} />`
          : html`<p class="no-calls muted">${NO_CALLS[invocation.status] ?? "It made no calls."}</p>`}
        ${!(isFirst && isLast) &&
        html`<div class="pager">
          <span class="muted">Calls come in pages.</span>
          <${Button} small disabled=${isFirst} onClick=${turn({})}>First<//>
          <${Button} small disabled=${isFirst} onClick=${turn({ until: timeline.before })}>Earlier<//>
          <${Button} small disabled=${isLast} onClick=${turn({ since: timeline.since })}>Later<//>
          <${Button} small disabled=${isLast} onClick=${turn({ until: END_OF_LOG })}>Latest<//>
        </div>`}
        <div class="panel-body columns ends">
          <${Whole} id=${id} index=${invocation.index} />
          ${invocation.ended !== null && html`<${Whole} id=${id} index=${invocation.ended} />`}
        </div>
      <//>
    `;
  }
  return html`<div class="stack"><${Loaded} state=${page}>${draw}<//></div>`;
}

const NO_CALLS = { queued: "It waits for its turn.", running: "It has made no call yet." };

/** The arguments, or the result. */
function Whole({ id, index }) {
  const page = useGet(`${agentUrl(id)}/oplog`, { since: index, limit: 1 });
  return html`
    <div class="stack"><${Loaded} state=${page}>${({ entries }) => html`<${Payloads} entry=${entries[0]} />`}<//></div>
  `;
}
