import { bytes } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { html } from "../../ui.js";

const TONES = { healthy: "good", ready: "good", degraded: "warn", unready: "warn", down: "bad", lost: "bad", starting: "info" };

export const Health = ({ of }) => html`<${Badge} dot tone=${TONES[of]}>${of}<//>`;

export const isAlive = ({ state }) => state !== "stopped" && state !== "lost";

export const total = (replicas, field) => replicas.reduce((sum, { load }) => sum + (load[field] ?? 0), 0);

export const percent = (cores) => `${+(100 * cores).toFixed(cores < 0.1 ? 1 : 0)}%`;

/** The column that says which of `replicas` a row is. */
export const named = (name, replicas) => ({
  name,
  kind: "wide",
  cell: ({ replica, host, fault }) => html`
    <span class="replica"><i class=${colourOf(replicas, replica)} /><span class="mono">${replica}</span><span class="muted">${host}</span></span>
    ${fault && html`<p class="fault">${fault}</p>`}
  `,
});

/** A column for one field of the load, summed over the replicas that `of(row)` gives. */
export const figure = (name, field, format, of = (replica) => [replica]) => ({
  name,
  kind: "number optional",
  cell: (row) => (of(row).some(({ load }) => load[field] !== null) ? format(total(of(row), field)) : html`<span class="muted">—</span>`),
});

export const resources = (of) => [figure("CPU", "cpu", percent, of), figure("Memory", "memory", bytes, of)];

/** The colour that a replica has in tables, in the map of shards and in charts. */
export const colourOf = (replicas, id) => `series-${Math.max(replicas.findIndex((one) => one.replica === id), 0) % 6}`;
