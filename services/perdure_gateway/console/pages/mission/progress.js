// Where a run stands at one of its events. All that is drawn comes from here, and so from the log.

export const CHAPTERS = [
  "Knife denied",
  "Write denied",
  "The cut",
  "The kill",
  "The recovery",
  "Denied again",
  "The results",
];

// The chapter that an event opens, if the story has not passed it.
const OPENS = { "write-denied": 1, cutting: 2, cut: 2, killed: 3, restarted: 4, checked: 6 };
const RECOVERY = 4;

export const TONES = {
  aimed: "warn",
  "knife-denied": "bad",
  "knife-passed": "bad",
  "write-denied": "bad",
  cutting: "info",
  cut: "info",
  killed: "violet",
  restarted: "good",
  replayed: "good",
  ended: "good",
  returned: "good",
};

export const isOver = (run) => run?.state === "passed" || run?.state === "failed";

/** The chapter of each event. */
export function chaptersOf(events) {
  let chapter = 0;
  return events.map(({ kind }) => {
    const isRetry = kind === "invoked" && chapter === RECOVERY;
    return (chapter = isRetry ? RECOVERY + 1 : Math.max(chapter, OPENS[kind] ?? 0));
  });
}

export function standing(run, at) {
  const past = run.events.slice(0, at + 1);
  const kinds = past.map((event) => event.kind);
  const times = (...wanted) => kinds.filter((kind) => wanted.includes(kind)).length;
  const log = run.log.slice(0, Math.max(-1, ...past.map((event) => event.entries?.[1] ?? -1)) + 1);
  const ended = log.findLast((entry) => entry.kind === "end" && entry.outcome === "ok");
  const report = log.find((entry) => entry.kind === "finish")?.result;
  const lastOfKnife = kinds.findLast((kind) => ["cut", "killed", "ended"].includes(kind));
  return {
    kind: kinds.at(-1),
    log,
    isDead: kinds.at(-1) === "killed",
    isUp: times("up", "restarted") > times("killed"),
    wasKilled: times("killed") > 0,
    processes: run.stacks[times("restarted")] ?? [],
    denials: times("knife-denied", "write-denied"),
    knifeRuns: times("cut"),
    cuts: ended?.result.cuts ?? 0,
    isRibbonCut: lastOfKnife === "cut" || Boolean(ended) || kinds.at(-1) === "killed",
    isSealed: Boolean(report),
    isCableCut: Boolean(report) && report.cable !== "intact\n",
  };
}
