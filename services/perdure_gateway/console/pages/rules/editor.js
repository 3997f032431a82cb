// A plain textarea, so that typing, undo and screen readers work as ever. Its own text is unseen:
// behind it, the lines in view are drawn in colour, with their faults.
import { coloured } from "../../parts/code.js";
import { classes, html, useLayoutEffect, useMemo, useRef, useState } from "../../ui.js";

const LINE_PIXELS = 21;
const LINES_IN_VIEW = 60;

/** It is read-only without `onChange`. A new `mark`, `{line}`, brings that line into view. */
export function Editor({ label, text, faults = [], mark, onChange }) {
  const area = useRef();
  const [scroll, setScroll] = useState({ top: 0, left: 0 });
  const lines = useMemo(() => text.split("\n"), [text]);
  const first = Math.floor(scroll.top / LINE_PIXELS);

  useLayoutEffect(() => {
    if (!mark?.line) return;
    const offset = lines.slice(0, mark.line - 1).reduce((sum, line) => sum + line.length + 1, 0);
    area.current.setSelectionRange(offset, offset);
    if (mark.focus) area.current.focus();
    area.current.scrollTo(0, (mark.line - 4) * LINE_PIXELS);
  }, [mark]);

  return html`
    <div class="rules-editor" style=${{ lineHeight: `${LINE_PIXELS}px` }}>
      <div class="rules-lines" aria-hidden="true" style=${{ top: first * LINE_PIXELS - scroll.top + "px" }}>
        ${lines.slice(first, first + LINES_IN_VIEW).map((line, at) => {
          const number = first + at + 1;
          const fault = faults.find((one) => one.line === number);
          return html`
            <div key=${number} class=${classes(fault && "faulty", number === mark?.line && "marked")}>
              <b>${number}</b>
              <span style=${{ marginLeft: `${-scroll.left}px` }}>
                ${fault && html`<${Underline} line=${line} message=${fault.message} />`}${coloured(line)}
              </span>
              ${fault && html`<em>${gist(fault.message)}</em>`}
            </div>
          `;
        })}
      </div>
      <textarea ref=${area} aria-label=${label} aria-invalid=${faults.length > 0} value=${text} readonly=${!onChange}
        wrap="off" spellcheck=${false} autocapitalize="off" autocomplete="off"
        onInput=${({ target }) => onChange(target.value)} onKeyDown=${onChange && keepIndent}
        onScroll=${({ target }) => setScroll({ top: target.scrollTop, left: target.scrollLeft })} />
    </div>
  `;
}

/** A fault in an expression quotes it from that place on. */
function Underline({ line, message }) {
  const quoted = /, at `(.+?)(?:\.\.\.)?`: /.exec(message)?.[1];
  const at = quoted ? line.lastIndexOf(quoted) : -1;
  return at >= 0 && html`<u style=${{ left: `${at}ch` }}>${/^\w+|./.exec(quoted)[0]}</u>`;
}

/** Without the key and the column, which its place now shows. */
const gist = (message) =>
  message.replace(/^(rules\S*|Rule "[^"]+", \S+): /, "").replace(/^(Line \d+, c|C)olumn \d+(, at `.*?`)?: /, "");

function keepIndent(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  const { value, selectionStart } = event.target;
  const before = value.slice(0, selectionStart);
  const [indent] = /^ *(- (?=[\w-]+:))?/.exec(before.slice(before.lastIndexOf("\n") + 1));
  // Unlike setting the value, this can be undone.
  if (document.execCommand("insertText", false, `\n${" ".repeat(indent.length)}`)) event.preventDefault();
}
