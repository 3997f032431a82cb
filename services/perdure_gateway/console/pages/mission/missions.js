// The live mission and the saved ones. `place` has the view's `run`, `event` and `file`, with
// `link(changes)` to another view and `go(changes)` to move there.
import { get, path, post, send } from "../../api.js";
import { duration } from "../../format.js";
import { useAction, useFollow, useGet, useLoad } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Loaded } from "../../parts/loaded.js";
import { Notice, ProblemNotice } from "../../parts/notice.js";
import { Panel } from "../../parts/page.js";
import { Time } from "../../parts/time.js";
import { html, useRef, useState } from "../../ui.js";
import { Header, StateBadge } from "./header.js";
import { Player } from "./player.js";
import { isOver } from "./progress.js";

const WAIT_SECONDS = 20;
const LIVE = { run: null, event: null, file: null };

export function Missions({ place, mayRun }) {
  const [mission, error] = useMission();
  if (!mission) return html`<${Header} /><${Loaded} state=${{ error }} />`;
  const keepsRuns = mission.can_run && !mission.shared;
  const props = { place, mayRun, mission, error };
  return html`
    ${place.run && keepsRuns ? html`<${Saved} ...${props} />` : html`<${Live} ...${props} />`}
    ${keepsRuns && html`<${SavedRuns} place=${place} latest=${isOver(mission.run) && mission.id} />`}
  `;
}

function useMission() {
  const [mission, setMission] = useState(null);
  const seen = useRef();
  const error = useFollow(async (signal) => {
    const query = { seen: seen.current, wait: WAIT_SECONDS };
    seen.current = null; // After a fault the server may be a new one, which counts afresh.
    const next = await get("/v1/mission", query, { signal });
    seen.current = next.revision;
    setMission(next);
  }, []);
  return [mission, error];
}

function Live({ place, mayRun, mission, error }) {
  const { id, run } = mission;
  const act = useAction(async (url) => {
    await post(url);
    place.go(LIVE);
  });
  const button = (url, name) => html`
    <${Button} kind="primary" icon="play" busy=${act.busy} disabled=${!mayRun}
      onClick=${() => act.run(url)}>${name}<//>
  `;
  const start = (name) => mission.can_run && button(path`/v1/mission/start?after=${id ?? ""}`, name);
  return html`
    <${Header} run=${run}>${isOver(run) ? start("Run it again") : undefined}<//>
    <${ProblemNotice} error=${act.error ?? error} />
    <${Hindrance} mission=${mission} mayRun=${mayRun} />
    <${Player} key=${id} isLive run=${run} place=${place} evidence=${evidenceOf(id, mayRun)}
      start=${start("Run the mission")} resume=${button(path`/v1/mission/resume?run=${id}`, "Resume")} />
    ${mission.shared &&
    html`<p class="muted">
      Everyone here watches the same mission, and anyone may start or resume it. To run your own:
      ${" "}<code>perdure demo --web</code>
    </p>`}
  `;
}

function Hindrance({ mission, mayRun }) {
  if (!mission.can_run) {
    return html`
      <${Notice} title="This deployment does not run missions">
        A mission starts a stack of its own and kills it, which only a local stack may do. Run
        ${" "}<code>perdure demo --web</code> on your own machine.
      <//>
    `;
  }
  return !mayRun && html`<${Notice}>You may watch. An operator or an admin starts and resumes it.<//>`;
}

function Saved({ place, mayRun }) {
  const saved = useGet(path`/v1/mission/runs/${place.run}`);
  return html`
    <${Header} run=${saved.data} isSaved>
      <${Button} icon="arrow-left" href=${place.link(LIVE)}>The live mission<//>
    <//>
    <${Loaded} state=${saved}>
      ${(run) => html`
        <${Player} key=${place.run} run=${run} place=${place} evidence=${evidenceOf(place.run, mayRun)} />
      `}
    <//>
  `;
}

function evidenceOf(id, mayRead) {
  const href = (name) => path`/v1/mission/runs/${id}/files/${name}`;
  const read = async (name, signal) => (await send("GET", href(name), { signal })).text();
  return mayRead ? { href, read } : null;
}

function SavedRuns({ place, latest }) {
  const { data } = useLoad((signal) => get("/v1/mission/runs", {}, { signal }), [latest], { keep: true });
  if (!data?.runs.length) return null;
  return html`
    <${Panel} title="Saved runs" description="Open one to step through it." flush>
      <ul class="mission-list mission-runs">
        ${data.runs.map(
          (run) => html`
            <li key=${run.id}>
              <a href=${place.link({ ...LIVE, run: run.id })} aria-current=${run.id === place.run}
                onClick=${() => scrollTo(0, 0)}>
                <${Time} at=${run.began_at} as="full" />
                <span class="muted">${duration(run.seconds)}</span>
                <${StateBadge} state=${run.state} />
              </a>
            </li>
          `,
        )}
      </ul>
    <//>
  `;
}
