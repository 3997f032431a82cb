import { path } from "../../api.js";
import { useGet } from "../../hooks.js";
import { Loaded } from "../../parts/loaded.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { href } from "../../router.js";
import { useMay } from "../../session.js";
import { html } from "../../ui.js";
import { describe } from "./kinds.js";
import { agentHref } from "./names.js";
import { Payloads } from "./payloads.js";

const MOST = 100;

/** The entry at `index`, whole, and if it is a Start, all that the log says of its call. */
export function CallEntries({ id, index, version }) {
  const page = useGet("/v1/search", { agent: id, call: index, limit: MOST }, { version });
  const draw = ({ hits, cursor }) => html`
    ${cursor && html`<p><a href=${agentHref(id, "entries", { call: index })}>See this call's earlier entries</a></p>`}
    <ol>${hits.toReversed().map(({ entry }) => html`<${Step} key=${entry.index} entry=${entry} />`)}</ol>
  `;
  return html`<div class="call-entries"><${Loaded} state=${page}>${draw}<//></div>`;
}

function Step({ entry }) {
  const { name, tone, text } = describe(entry);
  const mayDecide = useMay("decide");
  const line = { start: entry.tool, end: entry.outcome, setback: `Cause: ${entry.cause}` }[entry.kind] ?? text;
  return html`
    <li class=${tone}>
      <p>
        <strong>${name}</strong>
        <span class="lines">${visible(line)}</span>
        ${entry.kind === "hold" && mayDecide && html`<a href=${href(path`/holds/${entry.id}`)}>The hold</a>`}
        ${entry.target && html`<a href=${agentHref(entry.target.agent)}>${visible(entry.target.agent)}</a>`}
        <small class="muted">#${entry.index} · <${Time} at=${entry.at} as="exact" /></small>
      </p>
      <${Payloads} entry=${entry} />
    </li>
  `;
}
