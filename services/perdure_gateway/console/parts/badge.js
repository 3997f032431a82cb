import { classes, html } from "../ui.js";

/** `tone` is "good", "warn", "bad", "info" or "violet". `dot` suits a state, and not a label. */
export const Badge = ({ tone, dot, children, ...rest }) =>
  html`<span class=${classes("badge", tone, dot && "dot")} ...${rest}>${children}</span>`;
