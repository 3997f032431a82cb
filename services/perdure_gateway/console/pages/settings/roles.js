import { Field } from "../../parts/field.js";
import { html } from "../../ui.js";

const ROLES = {
  viewer: "Sees agents, machines, rules and the record. Changes nothing.",
  approver: "As a viewer, and decides held calls. Can quarantine and restrict.",
  operator: "As a viewer, and invokes agents and reads their logs. Can quarantine and restrict.",
  admin: "Everything, including rules, settings, deploying and lifting containment.",
};

export const RoleField = (props) =>
  html`<${Field} label="Role" options=${Object.keys(ROLES)} hint=${ROLES[props.value]} ...${props} />`;
