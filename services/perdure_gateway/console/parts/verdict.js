import { html } from "../ui.js";
import { Badge } from "./badge.js";

/** By action, from the mildest to the strictest. */
export const VERDICT_TONES = {
  allow: "good",
  flag: "info",
  redact: "violet",
  ask: "warn",
  block: "bad",
  lockdown: "bad",
};

export const Verdict = ({ action }) => html`<${Badge} tone=${VERDICT_TONES[action]}>${action}<//>`;
