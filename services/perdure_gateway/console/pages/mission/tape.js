// The agent's log, an entry a cell, with a bracket from each Start to its End.
import { classes, html, useLayoutEffect, useRef } from "../../ui.js";

const LEAST_CELLS = 21;

function toneOf({ kind, outcome }) {
  if (kind === "denial" || (outcome && outcome !== "ok")) return "bad";
  if (outcome) return "good";
  return ["start", "attempt"].includes(kind) ? "info" : "plain";
}

export function Tape({ run, now, range }) {
  const tape = useRef();
  const [first, last] = range ?? [-1, -1];
  const afterKill = now.wasKilled ? run.events.find((each) => each.kind === "killed").entries[1] + 1 : -1;
  const cells = Array.from({ length: Math.max(LEAST_CELLS, run.log.length) }, (_, index) => now.log[index]);
  useLayoutEffect(() => {
    tape.current.scrollLeft = (tape.current.children[last]?.offsetLeft ?? 0) - tape.current.clientWidth / 2;
  }, [last]);
  return html`
    <section class="mission-tape">
      <h2>The agent's log <span class="muted">in JetStream, on disk</span></h2>
      <div ref=${tape} class="mission-cells" tabindex="0" role="group" aria-label="The agent's log">
        ${cells.map(
          (entry, index) => html`
            <div style=${{ gridColumn: index + 1 }}
              class=${classes("cell", entry ? toneOf(entry) : "blank", index === afterKill && "after-kill",
                index >= first && index <= last && "current")}>
              ${entry && html`<b>${index}</b>${entry.kind}`}
            </div>
          `,
        )}
        ${now.log.filter((entry) => entry.kind === "start").map((start) => html`<${Span} start=${start} log=${now.log} />`)}
      </div>
    </section>
  `;
}

function Span({ start, log }) {
  const end = log.find((entry) => entry.kind === "end" && entry.start === start.index);
  const said = !end ? "no End yet" : end.outcome === "ok" ? "one Start, one End" : end.outcome;
  const gridColumn = `${start.index + 1} / ${Math.max((end ?? log.at(-1)).index, start.index + 1) + 2}`;
  return html`
    <div class=${classes("span", end ? toneOf(end) : "warn open")} style=${{ gridColumn }}><span>${said}</span></div>
  `;
}
