import { Icon } from "../../parts/icon.js";
import { Notice } from "../../parts/notice.js";
import { Panel } from "../../parts/page.js";
import { html } from "../../ui.js";

export function Results({ run }) {
  if (!run.checks.length) return null;
  const passed = run.checks.filter((check) => check.ok).length;
  return html`
    <${Panel} title="Results" description=${`${passed} of ${run.checks.length} checks pass.`}>
      <ul class="mission-checks">
        ${run.checks.map(
          ({ name, ok, saw }) => html`
            <li class=${ok ? "good" : "bad"}>
              <${Icon} name=${ok ? "circle-check" : "circle-x"} />
              <div>
                <span class="unseen">${ok ? "Passed: " : "Failed: "}</span>
                <strong>${name}</strong><span class="muted mono">${saw}</span>
              </div>
            </li>
          `,
        )}
      </ul>
      ${run.state === "passed" && html`<${Notice} tone="warn" title="What this does not show">${run.note}<//>`}
    <//>
  `;
}
