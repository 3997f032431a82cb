// The picture, what it adds up to, and the processes under it.
import { classes, html } from "../../ui.js";
import { Scene } from "./scene.js";

export function Stage({ run, now, at, resume }) {
  const figures = [
    [now.denials, "denial", ""],
    [now.knifeRuns, "run", " of the knife"],
    [now.cuts, "cut", " in the ledger"],
  ];
  const isStarting = run.state === "running" && at === run.events.length - 1;
  const next = resume ? "Nothing runs until you say so." : isStarting ? "A new stack is starting…" : "Only the disk is left.";
  return html`
    <div class=${classes("mission-stage", now.isDead && "dead")}>
      <div class="mission-picture">
        <${Scene} now=${now} at=${at} />
        ${now.isDead &&
        html`<div class="mission-kill">
          <strong>SIGKILL</strong>
          <p>${run.killed} processes are gone.<br />${next}</p>
          ${resume}
        </div>`}
      </div>
      <dl class="mission-figures">
        ${figures.map(
          ([value, noun, rest]) => html`
            <div><dt>${noun}${value === 1 ? "" : "s"}${rest}</dt><dd key=${value}>${value}</dd></div>
          `,
        )}
      </dl>
      ${now.processes.length > 0 &&
      html`<ul class="mission-rack" aria-label=${now.isUp ? "Running processes" : "Killed processes"}>
        ${now.processes.map(
          ({ role, pid }) => html`
            <li key=${pid} class=${now.isUp ? "good" : "bad"}><b>${role}</b><span>${pid}</span></li>
          `,
        )}
      </ul>`}
    </div>
  `;
}
