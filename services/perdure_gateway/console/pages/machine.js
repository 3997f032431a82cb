import { path } from "../api.js";
import { count } from "../format.js";
import { useGet } from "../hooks.js";
import { Button } from "../parts/button.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/loaded.js";
import { Notice } from "../parts/notice.js";
import { Facts, PageHeader, Panel } from "../parts/page.js";
import { Time } from "../parts/time.js";
import { visible } from "../parts/viewer.js";
import { href } from "../router.js";
import { useMay } from "../session.js";
import { html, useState } from "../ui.js";
import { Impose, Lift } from "./machines/containing.js";
import { Revoke } from "./machines/enrolling.js";
import { State } from "./machines/marks.js";
import { Report, Warnings } from "./machines/report.js";

export default function Machine({ name }) {
  const state = useGet(path`/v1/machines/${name}`, {}, { every: 3 });
  const [asking, ask] = useState(null);
  const [warning, setWarning] = useState(null);
  const [mayContain, mayLift, mayRevoke] = [useMay("contain"), useMay("govern"), useMay("enrol")];
  const machine = state.data;
  const contained = machine?.contained ?? [];
  const isOpen = ["invited", "enrolled"].includes(machine?.state);
  const mayImpose = (measure) =>
    mayContain && isOpen && !contained.includes(measure) && !contained.includes("quarantine");
  const target = { scope: "machine", name, onDone, onClose: () => ask(null) };

  function onDone(imposed) {
    setWarning(imposed?.warning);
    state.reload();
  }

  return html`
    <${PageHeader} title=${name} trail=${[{ name: "Machines", href: href("/machines") }]}
      badge=${machine && html`<${State} machine=${machine} />`}>
      <${Button} icon="activity" href=${href("/activity", { machine: name })}>Activity<//>
      ${mayRevoke && isOpen && html`<${Button} icon="trash" onClick=${() => ask("revoke")}>Revoke<//>`}
      ${mayImpose("restrict") && html`<${Button} icon="lock" onClick=${() => ask("restrict")}>Restrict<//>`}
      ${mayImpose("quarantine") &&
      html`<${Button} kind="danger" icon="ban" onClick=${() => ask("quarantine")}>Quarantine<//>`}
      ${mayLift && contained.length > 0 &&
      html`<${Button} kind="primary" icon="shield-check" onClick=${() => ask("lift")}>Lift<//>`}
    <//>
    <${Loaded} state=${state}>
      ${({ report }) => html`
        ${contained.length > 0 &&
        html`<${Notice} tone="warn" title=${contained.includes("quarantine") ? "Every call is refused" : "Only the safe tools are allowed"}>
          Only an admin can lift this. <a href=${href("/machines", { tab: "containment" })}>See who imposed it, and why</a>.
        <//>`}
        ${warning && html`<${Notice} tone="warn">${warning}<//>`}
        ${report && html`<${Warnings} ...${report} />`}
        <div class="split">
          ${report ? html`<${Report} ...${report} />` : html`<${Unheard} state=${machine.state} />`}
          <${Panel} title="The guard"><${Facts} items=${factsOf(machine)} /><//>
        </div>
      `}
    <//>
    ${asking === "revoke" && html`<${Revoke} ...${target} />`}
    ${asking === "lift" && html`<${Lift} ...${target} />`}
    ${["restrict", "quarantine"].includes(asking) && html`<${Impose} measure=${asking} ...${target} />`}
  `;
}

const Unheard = ({ state }) => html`
  <${Panel} flush>
    <${Empty} icon="laptop" title="It has not reported">
      ${{
        invited: "Run the commands of its invitation on it. If they are lost, invite it again.",
        enrolled: html`On the machine, <code>perdure doctor</code> says why.`,
      }[state] ?? "To enrol it, invite it again."}
    <//>
  <//>
`;

function factsOf({ report, state, ...machine }) {
  const when = (at, by) => at && html`<${Time} at=${at} />${by && `, by ${by}`}`;
  return {
    "Last seen": when(machine.last_seen),
    ...(report && {
      User: visible(report.user),
      Platform: visible(report.platform),
      Release: visible(report.release),
      Rules: `Revision ${report.revision}`,
      "If it fails": report.failure_mode === "open" ? "Calls go on" : "Calls are refused",
      Unsent: count(report.unsent, "entry", "entries"),
    }),
    Invited: when(machine.invited_at, machine.invited_by),
    Expires: state === "invited" && when(machine.expires_at),
    Enrolled: when(machine.enrolled_at),
    Ended: when(machine.ended_at, machine.ended_by),
  };
}
