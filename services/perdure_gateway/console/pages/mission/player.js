// One run, an event at a time. A live one is told at a reader's pace, since it takes milliseconds.
import { Button } from "../../parts/button.js";
import { Icon } from "../../parts/icon.js";
import { Notice } from "../../parts/notice.js";
import { classes, html, useEffect, useLayoutEffect, useState } from "../../ui.js";
import { Caption } from "./caption.js";
import { Events } from "./events.js";
import { Evidence } from "./evidence.js";
import { CHAPTERS, chaptersOf, isOver, standing } from "./progress.js";
import { Results } from "./results.js";
import { Stage } from "./stage.js";
import { Tape } from "./tape.js";

const BEAT_SECONDS = 2.2;
const NO_RUN = { events: [], log: [], stacks: [], checks: [], files: [] };

export function Player({ run: given, isLive, place, evidence, start, resume }) {
  const run = given ?? NO_RUN;
  const cursor = useCursor(run, isLive, place);
  const { at, last } = cursor;
  const now = standing(run, at);
  const event = run.events[at];
  const isTold = isOver(run) && (!cursor.isPlaying || at === last);
  return html`
    <${Chapters} events=${run.events} at=${at} go=${cursor.go} />
    ${run.error && html`<${Notice} tone="bad" title="The mission stopped"><span class="lines">${run.error}</span><//>`}
    <div class="panel mission">
      <${Stage} run=${run} now=${now} at=${at} resume=${run.state === "paused" && resume} />
      <${Caption} run=${run} event=${event} start=${start}>
        <${Transport} run=${run} cursor=${cursor} />
      <//>
      <${Tape} run=${run} now=${now} range=${now.kind === "checked" ? null : event?.entries} />
    </div>
    ${isTold && html`<${Results} run=${run} />`}
    ${event && html`<${Events} run=${run} at=${at} go=${cursor.go} />`}
    ${isTold && evidence && html`<${Evidence} files=${run.files} evidence=${evidence} place=${place} />`}
  `;
}

/** The event in the URL, or else the one that playing has reached. */
function useCursor(run, isLive, place) {
  const last = run.events.length - 1;
  const clamp = (to) => Math.min(Math.max(to, 0), last);
  const [played, setPlayed] = useState(isLive ? last : 0);
  const [hasBegun, setBegun] = useState(isLive);
  const isPinned = /^\d+$/.test(place.event) && last >= 0;
  const at = isPinned ? clamp(place.event - 1) : played;
  const isPlaying = hasBegun && !isPinned && !(at === last && isOver(run));

  // So that playing goes on from wherever the reader went.
  useLayoutEffect(() => setPlayed(at), [at]);
  useEffect(() => {
    if (!isPlaying || at >= last) return;
    const timer = setTimeout(() => setPlayed(at + 1), at < 0 ? 0 : BEAT_SECONDS * 1000);
    return () => clearTimeout(timer);
  }, [isPlaying, at, at < last]);

  function playFrom(to) {
    setPlayed(to);
    setBegun(true);
    place.go({ event: null });
  }

  const go = (to) => place.go({ event: clamp(to) + 1 });
  // At once, or a quick second key would step from where the first began.
  useLayoutEffect(() => {
    function onKeyDown(event) {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const isTaken = event.altKey || event.metaKey || event.target.closest("dialog, [role=group]");
      if (by && !isTaken && last >= 0) go(at + by);
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
  return { at, last, isPlaying, go, playFrom };
}

function Transport({ run, cursor: { at, last, isPlaying, go, playFrom } }) {
  const isEnd = at === last && isOver(run);
  return html`
    <div class="mission-transport">
      <${Button} small icon="chevron-left" label="Previous event" busy=${at === 0} onClick=${() => go(at - 1)} />
      <${Button} small icon="chevron-right" label="Next event" busy=${at === last} onClick=${() => go(at + 1)} />
      <${Button} small kind=${isPlaying ? null : "primary"} icon=${isPlaying ? "pause" : isEnd ? "rotate-ccw" : "play"}
        onClick=${() => (isPlaying ? go(at) : playFrom(isEnd ? 0 : at))}>
        ${isPlaying ? "Pause" : isEnd ? "Replay" : "Play"}
      <//>
      ${at < last &&
      html`<${Button} small kind="quiet" onClick=${() => playFrom(last)}>
        ${isOver(run) ? "Skip to the end" : "Skip to now"}
      <//>`}
    </div>
  `;
}

function Chapters({ events, at, go }) {
  const chapters = chaptersOf(events);
  const current = chapters[at] ?? -1;
  return html`
    <ol class="mission-chapters" aria-label="Chapters">
      ${CHAPTERS.map((name, chapter) => {
        const isPast = chapter < current && chapters.includes(chapter);
        return html`
          <li class=${classes(isPast && "past")}>
            <button type="button" disabled=${!chapters.includes(chapter)}
              aria-current=${chapter === current ? "step" : null}
              onClick=${() => go(chapters.lastIndexOf(chapter))}>
              <b>${isPast ? html`<${Icon} name="check" />` : chapter + 1}</b><span>${name}</span>
            </button>
          </li>
        `;
      })}
    </ol>
  `;
}
