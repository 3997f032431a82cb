// The page with no console around it: for `perdure demo --web`, and in a saved run's one file.
import { withQuery } from "../../api.js";
import { ThemeSwitch } from "../../parts/theme.js";
import { store } from "../../store.js";
import { html, render } from "../../ui.js";
import { Header } from "./header.js";
import { Missions } from "./missions.js";
import { Player } from "./player.js";

const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "null");

// A file has no paths of its own, so the view is in the fragment.
const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const fragment = store(read());
addEventListener("hashchange", () => fragment.set(read()));

function Alone() {
  const query = fragment.use();
  const link = (changes) => withQuery("#", { ...query, ...changes });
  function go(changes) {
    history.replaceState(null, "", link(changes));
    fragment.set(read());
  }
  const place = { ...query, link, go };
  return html`
    <header class="mission-bar">
      <strong>perdure</strong>
      <span class="muted">Agents that survive a killed node, with their policies enforced</span>
      <${ThemeSwitch} />
    </header>
    <main class="mission-main">
      ${saved ? html`<${Replay} place=${place} />` : html`<${Missions} place=${place} mayRun />`}
    </main>
  `;
}

const Replay = ({ place }) => html`
  <${Header} run=${saved.run} isSaved />
  <${Player} run=${saved.run} place=${place} evidence=${{ read: (name) => saved.evidence[name] }} />
`;

render(html`<${Alone} />`, document.getElementById("app"));
