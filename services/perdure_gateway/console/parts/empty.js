import { html } from "../ui.js";
import { Icon } from "./icon.js";
import { Text } from "./viewer.js";

/** The children say what to do, and `command` is a way to do it. */
export const Empty = ({ icon = "inbox", title, command, action, children }) => html`
  <div class="empty">
    <span class="empty-icon"><${Icon} name=${icon} /></span>
    <strong>${title}</strong>
    <p class="muted">${children}</p>
    ${command && html`<${Text} text=${command} label="Command" />`} ${action}
  </div>
`;
