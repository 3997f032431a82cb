import { h, html } from "../ui.js";
import SHAPES from "../vendor/icons.js";

/** Decoration only. .ci/vendor-console lists the names. */
export const Icon = ({ name }) => html`
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    ${SHAPES[name].map(([tag, attributes]) => h(tag, attributes))}
  </svg>
`;
