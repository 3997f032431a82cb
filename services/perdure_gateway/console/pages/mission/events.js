// Every event with its part of the log and its line, and the entries of the one that is shown.
import { Panel } from "../../parts/page.js";
import { Json } from "../../parts/viewer.js";
import { html } from "../../ui.js";
import { TONES } from "./progress.js";

export function entriesOf({ entries: [first, last] }) {
  return first === last ? `entry ${first}` : `entries ${first}–${last}`;
}

export function Events({ run, at, go }) {
  const event = run.events[at];
  return html`
    <div class="mission-details">
      <${Panel} title="Events" description="The left and right arrow keys step through them." flush>
        <ol class="mission-list mission-events">
          ${run.events.map((each, index) => {
            const [source] = each.lines;
            return html`
              <li>
                <button type="button" aria-current=${index === at} onClick=${() => go(index)}>
                  <i class=${TONES[each.kind] ?? "plain"} /><span>${each.title}</span>
                  <span class="muted">${each.entries && entriesOf(each)}</span>
                  <span class="muted mono">${source && `${source.file}:${source.line}`}</span>
                </button>
              </li>
            `;
          })}
        </ol>
      <//>
      <${Panel} title=${event.entries ? `In the log: ${entriesOf(event)}` : "In the log"} description=${event.title}>
        ${event.entries
          ? html`<${Json} key=${at} tall label="Log entries" value=${run.log.slice(event.entries[0], event.entries[1] + 1)} />`
          : html`<p class="muted">The agent has no log yet.</p>`}
      <//>
    </div>
  `;
}
