// An inclusion proof's hashes, worked out again in the browser. docs/record-format.md has the rules.

/** RFC 8785. JSON.stringify already writes strings and numbers as it asks. */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`);
  return `{${members}}`;
}

const utf8 = (text) => new TextEncoder().encode(text);
const bytesOf = (hex) => Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
const hexOf = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

async function hash(...parts) {
  return hexOf(new Uint8Array(await crypto.subtle.digest("SHA-256", await new Blob(parts).arrayBuffer())));
}

export function readCheckpoint(note) {
  const [log, size, root] = note.split("\n");
  return { log, size: Number(size), root: hexOf(Uint8Array.from(atob(root), (one) => one.charCodeAt(0))) };
}

/** `{leaf, steps, holds}`, where a step has the `sibling`, whether that `isLeft`, and their `parent`. */
export async function climb({ entry, path, checkpoint }) {
  const { salt, body, ...head } = entry;
  const { size, root } = readCheckpoint(checkpoint);
  const leaf = await hash(Uint8Array.of(0), utf8(canonical(head)));
  const half = (value) => Math.floor(value / 2);
  const steps = [];
  let [node, place, last] = [leaf, entry.index, size - 1];
  for (const sibling of path) {
    // A last node with no sibling moves up as it is.
    while (place === last && place > 0 && place % 2 === 0) [place, last] = [half(place), half(last)];
    const isLeft = place % 2 === 1;
    node = await hash(Uint8Array.of(1), ...(isLeft ? [sibling, node] : [node, sibling]).map(bytesOf));
    steps.push({ sibling, isLeft, parent: node });
    [place, last] = [half(place), half(last)];
  }
  const digest = await hash(bytesOf(salt), utf8(canonical(body)));
  return { leaf, steps, holds: digest === head.digest && last === 0 && node === root };
}
