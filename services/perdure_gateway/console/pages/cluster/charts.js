import { bytes, compact } from "../../format.js";
import { Chart } from "../../parts/chart.js";
import { Panel } from "../../parts/page.js";
import { html } from "../../ui.js";
import { colourOf, percent } from "./load.js";

const OF_EXECUTORS = [
  { title: "Steps a second", field: "steps" },
  { title: "Agents in memory", field: "agents" },
];
const OF_SERVICES = [
  { title: "CPU, of one core", field: "cpu", format: percent, least: 0.02 },
  { title: "Memory", field: "memory", format: bytes, binary: true },
  { title: "Requests a second", field: "requests" },
  { title: "Entries waiting for an index", field: "lag" },
];

/** By service, or for the `chosen` one by replica. */
export function Charts({ services, times, executors, chosen }) {
  const byReplica = (replicas) =>
    replicas.map((one) => ({ name: one.replica, tone: colourOf(replicas, one.replica), replicas: [one] }));
  const byService = services
    .filter((one) => one.replicas.length)
    .map(({ service, replicas }, at) => ({ name: service, tone: at < 6 ? `series-${at}` : "plain", replicas }));

  function chart(groups, { title, field, format = compact, ...options }) {
    const series = groups
      .filter(({ replicas }) => replicas.some(({ history }) => field in history))
      .map(({ name, tone, replicas }) => ({ name, tone, values: times.map((_, step) => sumAt(replicas, field, step)) }));
    if (!series.length) return null;
    return html`
      <${Panel} key=${field} title=${title}>
        <${Chart} title=${title} labels=${times} series=${series} format=${format} ...${options} />
      <//>
    `;
  }

  const charts = [
    ...(!chosen || chosen.replicas === executors ? OF_EXECUTORS.map((one) => chart(byReplica(executors), one)) : []),
    ...OF_SERVICES.map((one) => chart(chosen ? byReplica(chosen.replicas) : byService, one)),
  ].filter(Boolean);
  return charts.length
    ? html`<div class="columns">${charts}</div>`
    : html`<p class="muted">Charts begin once a replica has reported its load to this gateway.</p>`;
}

function sumAt(replicas, field, step) {
  const values = replicas.map(({ history }) => history[field]?.[step]).filter((value) => value != null);
  return values.length ? values.reduce((sum, value) => sum + value) : null;
}
