// What little the page needs to know of a rule file's text. Only the server reads it as YAML.

const FAULT = /^rules\.yaml:(\d+): (.*)/;
const EXAMPLE_FAULT = /^Rule "([^"]+)", examples\.(\w+)\[/;
const IN_EXPRESSION = /\.when: (?:Line (\d+), column|Column) /;
const LIST = /^rules:[ \t]*(?:\[[ \t]*\])?[ \t]*(#.*)?$/m;

/** From 1, or undefined. */
export function lineOfRule(text, id) {
  const idIn = (line) => /^[\s-]*(?:\{\s*)?id:\s*["']?([^\s"',}]+)/.exec(line)?.[1];
  return text.split("\n").findIndex((line) => id && idIn(line) === id) + 1 || undefined;
}

/** A refusal's `detail` as `[{line, message}]`. A fault that names no place has no `line`. */
export function faultsIn(detail, text) {
  const lines = text.split("\n");
  return detail.split("\n").map((told) => {
    const [, number, message] = FAULT.exec(told) ?? [];
    if (number) {
      const line = Math.min(Number(number), lines.length);
      // An expression in a block begins below its key, and its faults count their own lines.
      const [isInside, within = 1] = IN_EXPRESSION.exec(message) ?? [];
      const isBlock = isInside && /when:\s*\|/.test(lines[line - 1]);
      return { line: line + (isBlock ? Number(within) : 0), message };
    }
    const [, id, list] = EXAMPLE_FAULT.exec(told) ?? [];
    const rule = lineOfRule(text, id);
    const below = rule && lines.slice(rule - 1).findIndex((line) => new RegExp(`\\b${list}:`).test(line));
    return { line: rule && rule + Math.max(below, 0), message: told };
  });
}

/** `text` with `rule` first in its list, or null if that list is not a block. */
export function withRule(text, rule) {
  const list = LIST.exec(text);
  if (!list) return null;
  const rest = text.slice(list.index + list[0].length);
  const indent = /^( *)- /m.exec(rest)?.[1] ?? "  ";
  const key = ["rules:", list[1]].filter(Boolean).join(" ");
  return `${text.slice(0, list.index)}${key}\n${rule.replace(/^/gm, indent)}\n${rest.trim() ? rest : ""}`;
}
