// What is happening, in words and in the agent's source.
import { coloured } from "../../parts/code.js";
import { classes, html, useLayoutEffect, useRef } from "../../ui.js";
import { entriesOf } from "./events.js";
import { TONES } from "./progress.js";

export function Caption({ run, event, start, children }) {
  if (!event) return html`<${Prologue} hasBegun=${Boolean(run.state)} start=${start} />`;
  return html`
    <div class="mission-caption">
      <div class=${classes("mission-words", TONES[event.kind] ?? "plain")} aria-live="polite">
        <small>
          Event ${run.events.indexOf(event) + 1} · ${event.seconds.toFixed(2)} s
          ${event.entries && ` · ${entriesOf(event)}`}
        </small>
        <h2>${event.title}</h2>
        <p>${event.detail}</p>
      </div>
      ${children}
      ${event.lines.map((one) => html`<${Source} ...${one} text=${run.sources[one.file]} event=${event.title} />`)}
    </div>
  `;
}

const Prologue = ({ hasBegun, start }) => html`
  <div class="mission-caption mission-prologue">
    <h2>${hasBegun ? "A stack is starting…" : "An agent has a knife, a parcel and a power cable"}</h2>
    <p>
      It will go for the cable twice, and be denied twice. Then it cuts the parcel's ribbon, and in
      the middle of that call every process is killed, NATS included.
    </p>
    <p>
      You press Resume. New processes replay the agent from its log, the call finishes, and both
      policies still hold.
    </p>
    <p class="muted">It is all real, on a scratch stack with its own NATS and PostgreSQL.</p>
    ${hasBegun ? html`<progress aria-label="Starting" />` : start}
  </div>
`;

function Source({ file, line, text, event }) {
  const box = useRef();
  useLayoutEffect(() => {
    const { children, clientHeight } = box.current;
    const { offsetTop, offsetHeight } = children[line - 1];
    const middle = offsetTop + (offsetHeight - clientHeight) / 2;
    box.current.scrollTop = [...children].find((each) => each.offsetTop >= middle - 4)?.offsetTop;
  }, [file, line, event]);
  return html`
    <figure class="mission-source">
      <figcaption class="mono">${file}:${line}</figcaption>
      <pre ref=${box} tabindex="0" role="group" aria-label=${file}>
        ${text.split("\n").map(
          (each, at) => html`<div aria-current=${at + 1 === line ? "true" : null}>${coloured(each)}</div>`,
        )}
      </pre>
    </figure>
  `;
}
