import { clock, day } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { PageHeader } from "../../parts/page.js";
import { html } from "../../ui.js";

const STATES = {
  running: ["info", "Live"],
  paused: ["info", "Live"],
  passed: ["good", "Passed"],
  failed: ["bad", "Failed"],
};
const PURPOSE = "Kill every process in the middle of a call, recover, and see the policies hold.";

export function StateBadge({ state }) {
  const [tone, name] = STATES[state];
  return html`<${Badge} dot tone=${tone}>${name}<//>`;
}

export function Header({ run, isSaved, children }) {
  const when = isSaved && run && html`<${Badge}>Saved run of ${day(run.began_at)} ${clock(run.began_at)}<//>`;
  return html`
    <${PageHeader} title="The parcel mission" description=${PURPOSE}
      badge=${run && html`<${StateBadge} state=${run.state} />${when}`}>${children}<//>
  `;
}
