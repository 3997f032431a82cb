// Shows what an agent or a tool wrote: as text, and with nothing in it hidden.
import { count } from "../format.js";
import { classes, html, useState } from "../ui.js";
import { Button } from "./button.js";

const FIRST_CHARS = 20_000;
const BRIEF_CHARS = 200;
// Control characters but tabs and line ends, and those that take no room or turn text around.
const INVISIBLE = /([^\P{Cc}\t\n\r]|\p{Cf})/u;
const TOKEN = /("(?:[^"\\]|\\.)*"(?::)?|-?\d[\d.eE+-]*|true|false|null)/;

/** `text`, with each invisible character as its code point. */
export const visible = (text) =>
  text.split(INVISIBLE).map((part, at) => {
    if (at % 2 === 0) return part;
    const point = part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    return html`<span class="invisible">U+${point}</span>`;
  });

/** For messages and advice, which put commands in backticks. */
export const withCode = (text) =>
  text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? html`<code>${visible(part)}</code>` : visible(part)));

function coloured(json) {
  const kind = (token) =>
    token.endsWith(":") ? "json-key" : token.startsWith('"') ? "json-string" : "json-atom";
  return json
    .split(TOKEN)
    .map((part, at) => (at % 2 ? html`<span class=${kind(part)}>${visible(part)}</span>` : visible(part)));
}

export function Text({ text, label = "Text", tall, draw = visible }) {
  const [limit, setLimit] = useState(FIRST_CHARS);
  const left = text.length - limit;
  return html`
    <div class=${classes("viewer", tall && "tall")}>
      <pre tabindex="0" role="group" aria-label=${label}>${draw(text.slice(0, limit))}</pre>
      <${Copy} text=${text} label=${`Copy ${label.toLowerCase()}`} />
      ${left > 0 &&
      html`<${Button} small class="viewer-more" onClick=${() => setLimit(limit * 4)}>
        Show more: ${count(left, "character")} left
      <//>`}
    </div>
  `;
}

export const Json = ({ value, label = "JSON", ...rest }) =>
  html`<${Text} text=${JSON.stringify(value ?? null, null, 2)} label=${label} draw=${coloured} ...${rest} />`;

/** The beginning of a value, on one line. */
export function Brief({ value }) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
  const cut = text.length > BRIEF_CHARS ? `${text.slice(0, BRIEF_CHARS)}…` : text;
  return html`<span class="brief mono">${visible(cut)}</span>`;
}

/** Browsers have no clipboard for a page on plain HTTP, unless it is on this machine. */
function Copy({ text, label }) {
  const [isDone, setDone] = useState(false);
  if (!navigator.clipboard) return null;
  const copy = () => navigator.clipboard.writeText(text).then(() => setDone(true), () => setDone(false));
  return html`
    <${Button} small kind="quiet" class="copy" icon=${isDone ? "check" : "copy"} label=${label}
      onClick=${copy} onBlur=${() => setDone(false)} />
  `;
}
