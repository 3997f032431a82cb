// How each kind of entry reads. docs/log.md lists them.
import { bytes, clock, day } from "../../format.js";

const when = (at) => `${day(at)} ${clock(at)}`;
const outcome = (entry) => (entry.error ? `${entry.error.type}: ${entry.error.message}` : payload(entry, "result"));
const by = (entry) => (entry.by ? `by ${entry.by}` : "");

/** A payload on one line, whether it is whole, cut or in a blob. */
export function payload(entry, field) {
  if (field in entry) return JSON.stringify(entry[field]);
  const blob = entry[`${field}_blob`];
  return blob ? `A value of ${bytes(blob.size)}` : (entry[`${field}_text`] ?? "");
}

/** order: "B-52", amount: 900 */
export function argumentsOf(entry) {
  if (Object.getPrototypeOf(entry.args ?? 0) !== Object.prototype) return payload(entry, "args");
  return Object.entries(entry.args).map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ");
}

function verdict({ stage, verdict: { action, rules, contained, reason } }) {
  const cause = contained ?? rules.join(", ");
  return `${action} at the ${stage}${cause && `, by ${cause}`}${reason && `: ${reason}`}`;
}

function ruling({ ruling: { approved, how, by, note } }) {
  const who = { timeout: "when the wait ran out", withdrawn: "as it was withdrawn" }[how] ?? `by ${by}`;
  return `${approved ? "Approved" : "Denied"} ${who}${note && `: ${note}`}`;
}

export const KINDS = {
  invoke: { name: "Accepted", says: (e) => `${e.method}(${argumentsOf(e)})` },
  begin: { name: "Began", says: (e) => `The invocation at ${e.invocation}` },
  finish: { name: "Finished", says: outcome },
  cancel: { name: "Cancel", icon: "ban", says: by },
  abort: { name: "Cancelled", icon: "ban", tone: "warn", says: () => "The method gets CancelledError" },
  schedule: { name: "Scheduled", icon: "clock", says: (e) => `${e.method}, next at ${when(e.next)}` },
  unschedule: { name: "Unscheduled", icon: "clock", says: (e) => `${e.id} ${by(e)}` },
  complete: { name: "Promise completed", icon: "check", says: (e) => `${e.name} ${payload(e, "value")}` },

  start: { name: "Start", says: (e) => `${e.tool}(${argumentsOf(e)})` },
  admit: { name: "Admitted", says: () => "It has passed its middleware" },
  wait: { name: "Waiting", says: (e) => `It asks again at ${when(e.until)}` },
  setback: { name: "Attempt failed", tone: "bad", says: outcome },
  defer: { name: "Deferred", says: () => "It has not run" },
  attempt: { name: "Attempt", says: (e) => `Number ${e.number}` },
  verdict: { name: "Verdict", tone: "violet", says: verdict },
  hold: { name: "Held", tone: "warn", says: (e) => `${e.terms.asks.map((ask) => ask.rule).join(", ")}, until ${when(e.terms.until)}` },
  ruling: { name: "Ruling", tone: "warn", says: ruling },
  abandon: { name: "Abandoned", says: () => "The agent no longer waits for it" },
  end: { name: "End", says: outcome },

  claim: { name: "Claimed", icon: "server", tone: "info", says: (e) => e.executor },
  create: { name: "Created", icon: "plus", says: (e) => `On revision ${e.revision}` },
  sleep: { name: "Left memory", icon: "moon", says: (e) => (e.until ? `Until ${when(e.until)}` : "") },
  wake: { name: "Timer", icon: "clock" },
  crash: { name: "Worker crashed", icon: "zap", tone: "bad", says: (e) => e.reason },
  park: { name: "Stopped", icon: "pause", tone: "warn", says: (e) => e.reason },
  resume: { name: "Resumed", icon: "play", says: by },
  update: { name: "Code updated", icon: "refresh-cw", says: (e) => `To ${e.revision} ${by(e)}` },
  snapshot: { name: "Snapshot", icon: "camera", tone: "violet", says: () => "A replay may begin here" },
  unsaved: { name: "No snapshot", icon: "camera", tone: "warn", says: (e) => e.reason },
  revert: { name: "Reverted", icon: "rotate-ccw", tone: "warn", says: (e) => `From entry ${e.to} on, ${by(e)}` },
  fork: { name: "Forked", icon: "git-fork", says: (e) => `From ${e.source}, before its entry ${e.to}` },
  delete: { name: "Deleted", icon: "trash", says: by },

  grant: { name: "Card granted", icon: "key-round", says: (e) => `${e.id} ${by(e)}` },
  revoke: { name: "Card revoked", icon: "key-round", says: (e) => `${e.id} ${by(e)}` },
  lend: { name: "Card lent", icon: "key-round", says: (e) => `${e.id} to ${e.to}` },
  recall: { name: "Card recalled", icon: "key-round", says: (e) => e.id },
  denial: { name: "Denied by the card", icon: "ban", tone: "bad", says: (e) => `${e.verb} ${e.resource}` },
  log: { name: "Printed", icon: "chevron-right", says: (e) => e.text },
  progress: { name: "Progress", icon: "flag", says: (e) => payload(e, "value") },
};

/** `{name, icon, tone, text}`, also for a kind that a newer executor has written. */
export function describe(entry) {
  const { name = entry.kind, icon = "info", tone = "plain", says } = KINDS[entry.kind] ?? {};
  return { name, icon, tone, text: says?.(entry) ?? "" };
}
