// From a page of an invocation's entries to the rows of its timeline.

/** Calls that run in the executor, and so stop with it. The others wait in the log. */
const RUNS_HERE = ["tool", "http"];

/**
 * A row is `{call}`, `{move}` or `{entry}`. A call's `spans` are `{state, from, to}`, where the last
 * has no `to` until the call ends. A move's `cut` are the calls that were running when it came.
 */
export function rowsOf({ entries, executor }) {
  const rows = [];
  const calls = new Map();

  function cutAll(at) {
    const cut = [...calls.values()].filter((call) => RUNS_HERE.includes(call.start.via) && stateOf(call) === "running");
    for (const call of cut) turn(call, at, "waiting", "cut");
    return cut;
  }

  for (const entry of entries) {
    const at = Date.parse(entry.at);
    if (entry.kind === "start") {
      const call = { start: entry, attempts: 1, verdicts: [], denials: [], spans: [{ state: "running", from: at }] };
      calls.set(entry.index, call);
      rows.push({ index: entry.index, call });
    } else if (calls.has(entry.start)) {
      STEPS[entry.kind]?.(calls.get(entry.start), entry, at);
    } else if (entry.kind === "claim") {
      if (entry.executor === executor) continue;
      rows.push({ index: entry.index, move: { at, from: executor, to: entry.executor, cut: cutAll(at) } });
      executor = entry.executor;
    } else {
      if (entry.kind === "park") cutAll(at);
      rows.push({ index: entry.index, entry });
    }
  }
  return rows;
}

/** An outcome once it has ended. */
export const stateOf = (call) => call.end?.outcome ?? call.spans.at(-1).state;

/** Ends the call's present span, which turns out to have been `was`, and begins one of `state`. */
function turn(call, at, state, was) {
  const span = call.spans.at(-1);
  Object.assign(span, { to: at, state: was ?? span.state });
  if (state) call.spans.push({ state, from: at });
}

const STEPS = {
  verdict: (call, { verdict }) => verdict.action !== "allow" && call.verdicts.push(verdict),
  denial: (call, entry) => call.denials.push(entry),
  hold: (call, _, at) => turn(call, at, "held", "waiting"),
  defer: (call, _, at) => turn(call, at, "waiting", "waiting"),
  setback: (call, _, at) => turn(call, at, "waiting", "error"),
  ruling(call, entry, at) {
    call.ruling = entry.ruling;
    turn(call, at, "waiting");
  },
  attempt(call, entry, at) {
    call.attempts = Math.max(call.attempts, entry.number);
    turn(call, at, "running", stateOf(call) === "running" ? "cut" : null);
  },
  end(call, entry, at) {
    turn(call, at, null, stateOf(call) === "held" ? null : entry.outcome);
    call.end = entry;
  },
};
