import { compact, count, number } from "../format.js";
import { useGet } from "../hooks.js";
import { Loaded } from "../parts/loaded.js";
import { Notice } from "../parts/notice.js";
import { PageHeader, Panel, Stat } from "../parts/page.js";
import { useQuery } from "../router.js";
import { html } from "../ui.js";
import { Charts } from "./cluster/charts.js";
import { Executors } from "./cluster/executors.js";
import { isAlive, total } from "./cluster/load.js";
import { Replicas, Services } from "./cluster/services.js";

export default function Cluster() {
  const state = useGet("/v1/cluster", null, { every: 2.5 });
  return html`
    <${PageHeader} title="Cluster" description="Every replica of every service, and the executors' share of the work." />
    <${Loaded} state=${state}>${(cluster) => html`<${Overview} cluster=${cluster} />`}<//>
  `;
}

function Overview({ cluster }) {
  const [query] = useQuery();
  const { nats, shards } = cluster;
  const services = cluster.services.map((one) => ({ ...one, replicas: one.replicas.toSorted((a, b) => isAlive(b) - isAlive(a)) }));
  const executors = services.find((one) => one.service === "executor").replicas;
  const chosen = services.find((one) => one.service === query.service);
  const expected = services.filter((one) => one.state !== "absent");
  const healthy = expected.filter((one) => one.state === "healthy").length;
  const owned = shards.filter(Boolean).length;
  return html`
    ${!nats.connected &&
    html`<${Notice} tone="bad" title="This gateway cannot reach NATS">
      It hears from no service until it can. Check the NATS servers, and the network to them.
    <//>`}
    <div class="stats">
      <${Stat} name="Healthy services" value=${`${healthy} of ${expected.length}`} tone=${healthy < expected.length && "bad"}
        note=${nats.connected ? `On NATS ${nats.version}` : "NATS is out of reach"} />
      <${Stat} name="Executors" value=${executors.filter(isAlive).length} tone=${!owned && "bad"}
        note=${`${owned} of ${shards.length} shards owned`} />
      <${Stat} name="Steps a second" value=${compact(total(executors, "steps"))} note="Calls that came to an End" />
      <${Stat} name="Agents in memory" value=${number(total(executors, "agents"))} note=${`With ${count(total(executors, "workers"), "worker")}`} />
      <${Stat} name="Queued invocations" value=${number(total(executors, "queued"))} note="Accepted, and not begun" />
    </div>
    <${Executors} executors=${executors} shards=${shards} />
    <${Panel} flush title="Services" description="Choose one to see its replicas, and to chart them.">
      <${Services} services=${services} chosen=${chosen} />
    <//>
    ${chosen && html`<${Panel} flush title=${`Replicas of ${chosen.service}`}><${Replicas} service=${chosen} /><//>`}
    <${Charts} services=${services} times=${cluster.times} executors=${executors} chosen=${chosen} />
  `;
}
