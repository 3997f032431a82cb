import { useAction } from "../hooks.js";
import { classes, html, useId, useLayoutEffect, useRef } from "../ui.js";
import { Button } from "./button.js";
import { ProblemNotice } from "./notice.js";

/**
 * Modal for as long as it is drawn. With `onSubmit` it is a form, whose button says `action`: it
 * closes once that has worked, and otherwise shows the error and keeps what was typed.
 */
export function Dialog({ title, action, kind = "primary", wide, onSubmit, onClose, children }) {
  const dialog = useRef();
  const id = useId();
  const { run, busy, error } = useAction(onSubmit);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current.showModal();
    return () => queueMicrotask(() => opener.focus());
  }, []);

  async function submit(event) {
    event.preventDefault();
    if (onSubmit && (await run())) onClose();
  }

  return html`
    <dialog ref=${dialog} class=${classes(wide && "wide")} aria-labelledby=${id} onClose=${onClose}>
      <form onSubmit=${submit}>
        <h2 id=${id}>${title}</h2>
        <div class="stack">${children}<${ProblemNotice} error=${error} /></div>
        <footer class="row">
          <${Button} onClick=${onClose}>Close<//>
          ${onSubmit && html`<${Button} type="submit" kind=${kind} busy=${busy}>${action}<//>`}
        </footer>
      </form>
    </dialog>
  `;
}
