// Alerts and flags, each with its evidence and the next step.
import { get } from "../../api.js";
import { count } from "../../format.js";
import { useLoad } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { entryHref, Happenings, Mark, SEVERITY_TONES } from "../../parts/happenings.js";
import { Icon } from "../../parts/icon.js";
import { Loaded } from "../../parts/loaded.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { href } from "../../router.js";
import { useMay } from "../../session.js";
import { classes, html, useState } from "../../ui.js";
import { holdHref } from "../holds/inbox.js";
import { Impose } from "../machines/containing.js";
import { machineHref } from "../machines/marks.js";
import { proposalHref } from "./proposals.js";

const EVIDENCE = 20;
const TITLES = new Map([
  ["lockdown", "A session was locked down"],
  ["allowed-by-timeout", "A held call went on undecided"],
  ["unreadable", "Something was not recorded"],
  ["tool-changed", "An MCP server changed a tool"],
  ["investigation-failed", "An investigation failed"],
  ["investigations-spent", "The day's investigations are spent"],
  ["enforcement-quiet", "Inline enforcement quiet"],
  ["enforcement-heard", "Inline enforcement is back"],
  ["record-rewritten", "The record was rewritten"],
  ["spool-full", "A machine's spool is full"],
  ["events-dropped", "A machine dropped events"],
]);

export const useEntries = (indexes) =>
  useLoad(
    (signal) => Promise.all(indexes.map((index) => get(`/v1/record/entries/${index}`, {}, { signal }))),
    [String(indexes)],
  );

export const Signals = ({ entries, proposals = [] }) => html`
  <ul class="signals">
    ${entries.map((entry) => {
      const proposal = proposals.find(({ flags }) => flags.includes(entry.index));
      return html`<${Signal} key=${entry.index} ...${entry} proposal=${proposal} />`;
    })}
  </ul>
`;

function Signal({ index, time, event, proposal }) {
  const { kind, action, severity, text = "", session, machine, hold, about = [] } = event;
  const [isOpen, setOpen] = useState(false);
  const [isContaining, setContaining] = useState(false);
  const [mayContain, mayDecide] = [useMay("contain"), useMay("decide")];
  const title = kind === "flag" ? "An investigator raised a flag" : (TITLES.get(action) ?? action ?? "An alert");
  return html`
    <li>
      <span class=${classes("signal-icon", SEVERITY_TONES[severity] ?? "plain")}>
        <${Icon} name=${kind === "flag" ? "flag" : "bell"} />
      </span>
      <div class="stack tight">
        <div class="row">
          <a class="row-link" href=${entryHref(index)}>${visible(title)}</a>
          <${Mark} of=${severity} />
          <${Time} at=${time} />
        </div>
        <p class="lines">${visible(text)}</p>
        <p class="signal-places muted">
          ${machine && html`<span>Machine <a href=${machineHref(machine)}>${visible(machine)}</a></span>`}
          ${session && html`<span>Session <a href=${href("/activity", { session })}>${visible(session)}</a></span>`}
        </p>
        <div class="row signal-steps">
          ${about.length > 0 &&
          html`<${Button} small icon=${isOpen ? "chevron-down" : "chevron-right"} aria-expanded=${isOpen}
            onClick=${() => setOpen(!isOpen)}>Evidence: ${count(about.length, "entry", "entries")}<//>`}
          ${proposal && html`<${Button} small icon="scale" href=${proposalHref(proposal.id)}>Proposed rule<//>`}
          ${hold && mayDecide && html`<${Button} small icon="hand" href=${holdHref(hold)}>The call<//>`}
          ${action === "lockdown" &&
          html`<${Button} small icon="lock" href=${href("/machines", { tab: "containment" })}>Containment<//>`}
          ${kind === "flag" && session && mayContain &&
          html`<${Button} small icon="lock" onClick=${() => setContaining(true)}>Lock down<//>`}
        </div>
        ${isOpen && html`<${Evidence} about=${about} />`}
      </div>
      ${isContaining &&
      html`<${Impose} measure="lockdown" scope="session" name=${session} onClose=${() => setContaining(false)} />`}
    </li>
  `;
}

function Evidence({ about }) {
  const entries = useEntries(about.slice(0, EVIDENCE));
  return html`
    <div class="evidence-list">
      <${Loaded} state=${entries}>${(entries) => html`<${Happenings} label="Evidence" entries=${entries} />`}<//>
    </div>
    ${about.length > EVIDENCE && html`<small class="muted">These are the first. The entry itself lists all.</small>`}
  `;
}
