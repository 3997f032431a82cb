import { post } from "../api.js";
import { useAction } from "../hooks.js";
import { href } from "../router.js";
import { useMe } from "../session.js";
import { html } from "../ui.js";
import { Button } from "./button.js";

async function signOut() {
  await post("/auth/sign-out");
  // A new page, so that nothing of this person's stays in memory.
  location.assign(href("/sign-in"));
}

export function Account() {
  const me = useMe();
  const { run, busy, error } = useAction(signOut);
  return html`
    <div class="account">
      <strong title=${me?.name}>${me?.name}</strong>
      ${error
        ? html`<span role="alert" title=${error.message}><b class="fault">Still signed in</b></span>`
        : html`<span>${me?.role}</span>`}
    </div>
    <${Button} kind="quiet" icon="log-out" label="Sign out" busy=${busy} onClick=${run} />
  `;
}
