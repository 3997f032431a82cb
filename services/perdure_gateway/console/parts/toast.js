import { store } from "../store.js";
import { html } from "../ui.js";
import { Icon } from "./icon.js";

const SECONDS = 5;
const shown = store(null);

/** Says for a moment that something has worked. An error belongs where it can be read at leisure. */
export function toast(text) {
  const mine = { text };
  shown.set(mine);
  setTimeout(() => shown.get() === mine && shown.set(null), SECONDS * 1000);
}

export function Toasts() {
  const one = shown.use();
  return html`
    <div class="toasts" role="status">
      ${one && html`<p><${Icon} name="circle-check" />${one.text}</p>`}
    </div>
  `;
}
