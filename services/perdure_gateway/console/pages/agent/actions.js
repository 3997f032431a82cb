// What an operator does to a whole agent.
import { newKey, path, post } from "../../api.js";
import { count } from "../../format.js";
import { useAction, useGet } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Dialog } from "../../parts/dialog.js";
import { Field } from "../../parts/field.js";
import { Notice, ProblemNotice } from "../../parts/notice.js";
import { toast } from "../../parts/toast.js";
import { visible } from "../../parts/viewer.js";
import { navigate } from "../../router.js";
import { html, useMemo, useState } from "../../ui.js";
import { agentHref, agentUrl, splitId } from "./names.js";

export function Actions({ agent, reload }) {
  const [Open, setOpen] = useState(null);
  const open = (dialog) => () => setOpen(() => dialog);
  const isStopped = !["idle", "running"].includes(agent.status);
  function close() {
    setOpen(null);
    reload();
  }
  return html`
    <${Button} icon=${isStopped ? "play" : "pause"} kind=${isStopped ? "primary" : null}
      onClick=${open(isStopped ? Resume : Interrupt)}>${isStopped ? "Resume" : "Interrupt"}<//>
    <${Button} icon="git-fork" onClick=${open(Fork)}>Fork<//>
    <${Button} icon="refresh-cw" onClick=${open(Update)}>Update<//>
    ${Open && html`<${Open} agent=${agent} url=${agentUrl(agent.agent)} onClose=${close} />`}
  `;
}

const Interrupt = ({ url, onClose }) => html`
  <${Dialog} title="Interrupt this agent?" action="Interrupt" kind="danger" onClose=${onClose}
    onSubmit=${() => post(`${url}/interrupt`).then(() => toast("Interrupted"))}>
    <p>It stops where it is, and loses nothing. It accepts invocations, and runs none until it is resumed.</p>
  <//>
`;

const Resume = ({ url, onClose }) => html`
  <${Dialog} title="Resume this agent?" action="Resume" onClose=${onClose}
    onSubmit=${() => post(`${url}/resume`).then(() => toast("Resumed"))}>
    <p>It replays its log and goes on from there. A call that was cut short runs again.</p>
  <//>
`;

export function Cancel({ id, invocation, reload }) {
  const [isOpen, setOpen] = useState(false);
  async function cancel() {
    await post(`${agentUrl(id)}/cancel`, { query: { key: invocation.key } });
    toast("Cancelled");
    reload();
  }
  return html`
    <${Button} small icon="ban" onClick=${() => setOpen(true)}>Cancel<//>
    ${isOpen &&
    html`<${Dialog} title="Cancel this invocation?" action="Cancel it" kind="danger" onSubmit=${cancel}
      onClose=${() => setOpen(false)}>
      <p>
        <code>${visible(invocation.method)}</code>${" "}
        ${invocation.status === "queued" ? "will never run." : "gets CancelledError. What it has done stays done."}
      </p>
    <//>`}
  `;
}

function Fork({ url, onClose }) {
  const [into, setInto] = useState("");
  const [invocations, setInvocations] = useState("0");
  // The same request sent again, after an answer was lost, makes no second fork.
  const key = useMemo(newKey, [into, invocations]);
  async function fork() {
    const query = { into, invocations: Number(invocations) || null };
    const { agent } = await post(`${url}/fork`, { query, headers: { "Idempotency-Key": key } });
    toast("Forked");
    navigate(agentHref(agent));
  }
  return html`
    <${Dialog} title="Fork this agent" action="Fork" onSubmit=${fork} onClose=${onClose}>
      <p>The copy inherits the history, and repeats none of its calls. This agent stays as it is.</p>
      <${Field} label="Name of the copy" required value=${into} onChange=${setInto} />
      <${Field} label="Last invocations to leave out" type="number" min="0" required
        value=${invocations} onChange=${setInvocations} />
    <//>
  `;
}

const WAYS = [
  ["replay", "Replay: the new code must make the same calls"],
  ["snapshot", "Snapshot: the old code saves, the new code loads"],
];

function Update({ agent, url, onClose }) {
  const current = useGet(path`/v1/apps/${splitId(agent.agent).app}`).data?.revision;
  const [revision, setRevision] = useState("");
  const [how, setHow] = useState("replay");
  const [tried, setTried] = useState(null);
  const move = (dry_run) => post(`${url}/update`, { query: { revision: revision.trim(), how, dry_run } });
  const trial = useAction(async () => {
    setTried(null);
    setTried({ asked: [revision, how].join(), ...(await move(true)) });
  });
  async function update() {
    const moved = await move(false);
    toast(moved.previous === moved.revision ? "It is on that revision already" : `Updated to ${moved.revision}`);
  }
  return html`
    <${Dialog} title="Update this agent's code" action="Update" onSubmit=${update} onClose=${onClose}>
      <p>It runs <code>${agent.revision}</code>. An update that fails leaves it as it is.</p>
      <${Field} mono label="Revision" placeholder=${current} hint="Leave it empty for the app's current one."
        value=${revision} onChange=${setRevision} />
      <${Field} label="How" options=${WAYS} value=${how} onChange=${setHow} />
      <div><${Button} busy=${trial.busy} onClick=${trial.run}>Try it without changing anything<//></div>
      <${ProblemNotice} error=${trial.error} />
      ${tried?.asked === [revision, how].join() &&
      html`<${Notice} tone=${tried.changed_results ? "warn" : "good"} title=${`It can move to ${tried.revision}`}>
        ${count(tried.changed_results, "past invocation")} would return something else.
      <//>`}
    <//>
  `;
}
