import { compact, number } from "../../format.js";
import { Empty } from "../../parts/empty.js";
import { Panel } from "../../parts/page.js";
import { Table } from "../../parts/table.js";
import { html } from "../../ui.js";
import { Health, colourOf, figure, named, resources } from "./load.js";

export function Executors({ executors, shards }) {
  const owned = (id) => shards.filter((owner) => owner === id).length;
  const columns = [
    named("Executor", executors),
    { name: "State", cell: ({ state }) => html`<${Health} of=${state} />` },
    { name: "Shards", kind: "number", cell: ({ replica }) => owned(replica) },
    figure("Steps a second", "steps", compact),
    figure("Agents", "agents", number),
    figure("Queued", "queued", number),
    figure("Workers", "workers", number),
    ...resources(),
  ];
  const empty = html`
    <${Empty} icon="server" title="No executor is running">
      No agent runs until one does, and nothing is lost. Check <code>perdure status</code>, or the executors' pods.
    <//>
  `;
  return html`
    <${Panel} flush title="Executors">
      <${Table} label="Executors" columns=${columns} rows=${executors} rowKey=${(one) => one.replica} empty=${empty} />
      <div class="shards" role="img" aria-label=${`The owner of each of the ${shards.length} shards, by colour`}>
        ${shards.map(
          (owner, shard) => html`<i class=${owner ? colourOf(executors, owner) : "plain"} title=${`Shard ${shard}: ${owner ?? "no owner"}`} />`,
        )}
      </div>
    <//>
  `;
}
