import { Button } from "../../parts/button.js";
import { Dialog } from "../../parts/dialog.js";
import { Field } from "../../parts/field.js";
import { navigate } from "../../router.js";
import { html, useState } from "../../ui.js";
import { agentHref } from "./names.js";

/** An agent begins with its first invocation, so this only leads to that form. */
export function NewAgent({ apps }) {
  const types = apps.flatMap(({ app, agents }) => Object.keys(agents).map((type) => `${app}/${type}`));
  const [isOpen, setOpen] = useState(false);
  const [type = types[0], setType] = useState();
  const [name, setName] = useState("");
  function go() {
    // A browser would read these as steps in the URL.
    if ([".", ".."].includes(name)) throw new Error(`"${name}" cannot name an agent. Use any other text.`);
    navigate(agentHref(`${type}/${name}`, "invoke"));
  }
  return html`
    <${Button} kind="primary" icon="plus" onClick=${() => setOpen(true)}>New agent<//>
    ${isOpen &&
    html`<${Dialog} title="New agent" action="Choose a method" onSubmit=${go} onClose=${() => setOpen(false)}>
      <${Field} label="Type" options=${types} value=${type} onChange=${setType} />
      <${Field} label="Name" required hint="It exists from its first invocation." value=${name} onChange=${setName} />
    <//>`}
  `;
}
