import { useMe } from "../session.js";
import { html } from "../ui.js";
import { Empty } from "./empty.js";
import { Panel } from "./page.js";

/** Stands in for what the role may not see. The children say who may. */
export const NeedsRole = ({ title, children }) => html`
  <${Panel} flush>
    <${Empty} icon="lock" title=${title}>${children} Your role is ${useMe()?.role}. An admin can change that.<//>
  <//>
`;
