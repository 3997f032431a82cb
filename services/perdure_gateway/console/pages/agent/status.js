import { Badge } from "../../parts/badge.js";
import { html } from "../../ui.js";

export const STATUSES = ["idle", "running", "interrupted", "parked", "diverged", "corrupt"];

/** For an agent's status, an invocation's, and a call's outcome. */
export const TONES = {
  running: "info",
  ok: "good",
  held: "warn",
  interrupted: "warn",
  unknown: "warn",
  parked: "bad",
  diverged: "bad",
  corrupt: "bad",
  error: "bad",
  denied: "bad",
};

export const Status = ({ of, ...rest }) => html`<${Badge} dot tone=${TONES[of]} ...${rest}>${of}<//>`;
