import { path, post } from "../../api.js";
import { useAction } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Field } from "../../parts/field.js";
import { Notice, ProblemNotice } from "../../parts/notice.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { html, useEffect, useRef, useState } from "../../ui.js";

// "Next waiting" is where the next hold's buttons will be, and a double tap must not decide that.
const ARMING_SECONDS = 0.5;

/** It stays at the foot of the screen. Enter in the note decides nothing. */
export function Decision({ hold, next, onDecided }) {
  const [note, setNote] = useState("");
  const [isArmed, setArmed] = useState(false);
  const bar = useRef();
  const isMine = useRef(false);
  const { run, busy, error } = useAction(async (verb) => {
    isMine.current = true;
    onDecided(await post(path`/v1/holds/${hold.id}/${verb}`, { json: { note } }));
  });
  useEffect(() => void setTimeout(() => setArmed(true), ARMING_SECONDS * 1000), []);
  useEffect(() => {
    // The button that had the focus is gone.
    if (hold.ruling && isMine.current) bar.current.focus({ preventScroll: true });
  }, [!hold.ruling]);

  return html`
    <section class="decision" aria-label="Decision" tabindex="-1" ref=${bar}>
      <${ProblemNotice} error=${error} />
      ${hold.ruling
        ? html`
            <${Ruling} ...${hold.ruling} at=${hold.ruled_at} />
            ${next && html`<${Button} icon="arrow-right" class="icon-last" href=${next}>Next waiting<//>`}
          `
        : html`
            <${Field} unlabelled label="Note" placeholder="A note, for the caller and the record"
              value=${note} onChange=${setNote} maxlength="2000" spellcheck autocapitalize="sentences" />
            <${Button} icon="ban" class="deny" busy=${busy || !isArmed} onClick=${() => run("deny")}>Deny<//>
            <${Button} icon="check" kind="primary" busy=${busy || !isArmed} onClick=${() => run("approve")}>Approve<//>
            <small class="muted">
              If nobody decides, it ${hold.on_timeout === "allow" ? html`<b class="fault">goes on</b>` : "is denied"}
              ${" "}<${Time} at=${hold.until} />.
            </small>
          `}
    </section>
  `;
}

function Ruling({ approved, how, by, note, at }) {
  const word = approved ? "Approved" : "Denied";
  const title = {
    person: `${word} by ${by}`,
    reviewer: `${word} by the reviewer agent`,
    timeout: `Nobody decided, so it ${approved ? "went on" : "was denied"}`,
    withdrawn: "The caller gave the call up",
  }[how];
  return html`
    <${Notice} tone=${approved ? "good" : "warn"} title=${title}>
      ${note && html`<span class="lines">${visible(note)}</span>${" · "}`}<${Time} at=${at} />
    <//>
  `;
}
