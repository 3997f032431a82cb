// Colours for one line of Python, or of YAML with CEL in it. They are a guess, and only a colour.
import { html } from "../ui.js";

const WORDS = "async|await|class|def|except|from|if|import|raise|return|try|with|as|in|true|false";
const TOKEN = new RegExp(
  [
    /(?<comment>(?<=^|\s)#.*)/,
    /(?<string>""".*|"(?:[^"\\]|\\.)*"|(?<!\w\w)'[^']*')/,
    /(?<key>(?<=^[ -]{0,40})(?!try:)[\w-]+(?=:(?: |$)))/,
    new RegExp(`(?<word>\\b(?:${WORDS})\\b(?!-)|&&|\\|\\||@[\\w.]+)`),
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);
const COLOURED_CHARS = 1000;

export function coloured(line) {
  if (line.length > COLOURED_CHARS) return line;
  const parts = [];
  let from = 0;
  for (const { 0: text, index, groups } of line.matchAll(TOKEN)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    parts.push(line.slice(from, index), html`<span class=${`code-${kind}`}>${text}</span>`);
    from = index + text.length;
  }
  return [...parts, line.slice(from)];
}
