// Rules to start from. A browser test has the server check each.
import { get } from "../../api.js";
import { useAction } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { ProblemNotice } from "../../parts/notice.js";
import { Panel } from "../../parts/page.js";
import { Verdict } from "../../parts/verdict.js";
import { html } from "../../ui.js";
import { lineOfRule, withRule } from "./file.js";

const EXAMPLES = {
  "Stop force pushes": `- id: no-force-push
  when: commands.exists(c, c.program == "git" && "push" in c.args && "--force" in c.args)
  action: block
  reason: Force pushes rewrite shared history.
  examples:
    match: ["make test && git push --force"]
    no_match: ["git push"]`,
  "Hold large refunds": `- id: big-refunds
  when: tool.name == "refund" && args.amount > 500
  action: ask
  wait: 2d
  reason: A refund of over 500 needs a person's approval.
  examples:
    match: [{tool: {name: refund}, args: {amount: 900}}]
    no_match: [{tool: {name: refund}, args: {amount: 20}}]`,
  "Take secrets out of results": `- id: clean-results
  stage: result
  when: size(result.findings) > 0
  action: redact`,
  "Note who reads .env": `- id: reads-env
  when: paths.exists(p, p.endsWith("/.env"))
  action: flag
  labels: [saw-env]
  examples:
    match: ["cat .env"]`,
  "Keep such a session offline": `- id: offline-after-env
  when: |
    "saw-env" in session.labels && size(hosts) > 0
  action: block
  reason: This session has read a .env file.`,
  "Try a rule without enforcing it": `- id: watch-installs
  when: commands.exists(c, c.program in ["npm", "pip"] && "install" in c.args)
  action: ask
  mode: observe`,
};

/** `onChange(text, id)` also names the rule that was added. */
export function Examples({ text, isEmpty, onChange }) {
  const starter = useAction(async () => onChange((await get("/v1/rules/starter")).text));
  return html`
    <${Panel} title="Examples" description="Add one to the draft, and make it your own." flush>
      <ul class="rules-examples">
        ${Object.entries(EXAMPLES).map(([name, rule]) => {
          const [id, action] = [/id: (\S+)/, /action: (\S+)/].map((field) => field.exec(rule)[1]);
          const next = !lineOfRule(text, id) && withRule(text, rule);
          return html`
            <li>
              <span>${name}</span><${Verdict} action=${action} />
              <${Button} small icon="plus" label=${`Add: ${name}`} busy=${!next} onClick=${() => onChange(next, id)} />
            </li>
          `;
        })}
        ${isEmpty &&
        html`<li>
          <span>Or a whole set, for coding agents</span>
          <${Button} small busy=${starter.busy} onClick=${starter.run}>Use the starter rules<//>
        </li>`}
      </ul>
      <${ProblemNotice} error=${starter.error} />
    <//>
  `;
}
