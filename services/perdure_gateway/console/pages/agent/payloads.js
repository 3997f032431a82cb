import { bytes } from "../../format.js";
import { Button } from "../../parts/button.js";
import { Json, Text } from "../../parts/viewer.js";
import { html } from "../../ui.js";

const FIELDS = { args: "Arguments", result: "Result", value: "Value" };

export function Failure({ error: { type, message, traceback } }) {
  const text = [`${type}: ${message}`, traceback].filter(Boolean).join("\n\n");
  return html`<div class="stack tight"><h3>Error</h3><${Text} label="Error" text=${text} /></div>`;
}

/** The values that an entry carries, and its error. */
export const Payloads = ({ entry }) => html`
  ${Object.entries(FIELDS).map(([field, label]) => {
    const view = viewOf(entry, field, label);
    return view && html`<div class="stack tight"><h3>${label}</h3>${view}</div>`;
  })}
  ${entry.error && html`<${Failure} error=${entry.error} />`}
`;

function viewOf(entry, field, label) {
  const [blob, text] = [entry[`${field}_blob`], entry[`${field}_text`]];
  if (field in entry) return html`<${Json} label=${label} value=${entry[field]} />`;
  if (text !== undefined) return html`<${Text} label=${label} text=${text} />`;
  return blob && html`<div><${Button} icon="download" href=${blob.href} download=${`${field}.json`}>Download ${bytes(blob.size)}<//></div>`;
}
