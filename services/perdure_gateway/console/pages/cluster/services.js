import { compact } from "../../format.js";
import { Empty } from "../../parts/empty.js";
import { Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { href } from "../../router.js";
import { html } from "../../ui.js";
import { Health, figure, isAlive, named, resources } from "./load.js";

const JOBS = {
  gateway: "The HTTP API and this console",
  executor: "Runs agents, and gates their calls",
  policy: "Keeps the rules and containment",
  redaction: "Runs the optional models",
  oplog: "Indexes and archives the logs",
  reviewer: "Keeps held calls",
  record: "Signs and searches the record",
};

export function Services({ services, chosen }) {
  const of = ({ replicas }) => replicas;
  const link = (one) => href("/cluster", { service: one === chosen ? null : one.service });
  const fault = ({ replicas }) => replicas.find((one) => one.fault)?.fault;
  const columns = [
    {
      name: "Service",
      kind: "wide",
      cell: (one) => html`
        <span class="service"><a class="row-link" href=${link(one)}>${one.service}</a><span class="muted">${JOBS[one.service]}</span></span>
        ${fault(one) && html`<p class="fault">${fault(one)}</p>`}
      `,
    },
    { name: "State", cell: ({ state }) => html`<${Health} of=${state} />` },
    {
      name: "Ready",
      kind: "number",
      cell: ({ replicas }) => `${replicas.filter((one) => one.state === "ready").length} of ${replicas.filter(isAlive).length}`,
    },
    { name: "Lost lately", kind: "number optional", cell: ({ replicas }) => replicas.filter((one) => one.state === "lost").length },
    figure("Requests a second", "requests", compact, of),
    ...resources(of),
  ];
  return html`<${Table} label="Services" columns=${columns} rows=${services} rowKey=${(one) => one.service} isCurrent=${(one) => one === chosen} />`;
}

export function Replicas({ service: { replicas, state } }) {
  const columns = [
    named("Replica", replicas),
    { name: "State", cell: ({ state }) => html`<${Health} of=${state} />` },
    { name: "Version", kind: "optional", cell: (one) => one.version },
    { name: "Started", kind: "optional", cell: (one) => html`<${Time} at=${one.started_at} />` },
    { name: "Last heard", kind: "optional", cell: (one) => html`<${Time} at=${one.heard_at} />` },
    ...resources(),
  ];
  const empty =
    state === "absent"
      ? html`<${Empty} icon="server" title="This service is optional, and off" command="pip install 'perdure[models]'">
          A local stack starts it where the models are installed.
        <//>`
      : html`<${Empty} icon="server" title="No replica has been heard lately">
          Check <code>perdure status</code>, or the service's pods.
        <//>`;
  return html`<${Table} label="Replicas" columns=${columns} rows=${replicas} rowKey=${(one) => one.replica} empty=${empty} />`;
}
