// Preact, its hooks, and templates. A template's values are always text, never markup.
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export { h, render } from "./vendor/preact.js";
export * from "./vendor/hooks.js";

export const html = htm.bind(h);

/** The class names that are not empty or false. */
export const classes = (...names) => names.filter(Boolean).join(" ");
