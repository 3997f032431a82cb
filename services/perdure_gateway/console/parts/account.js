import { useMe } from "../session.js";
import { html } from "../ui.js";

export function Account() {
  const me = useMe();
  return html`
    <div class="account">
      <strong>${me?.name ?? "Visitor"}</strong><span>${me?.role ?? "not signed in"}</span>
    </div>
  `;
}
