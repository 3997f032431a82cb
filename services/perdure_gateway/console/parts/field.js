import { classes, html, useEffect, useId, useRef, useState } from "../ui.js";
import { Icon } from "./icon.js";

const TYPING_SECONDS = 0.25;

/**
 * A labelled control, which gives `onChange` its value. `type` is an input's, or "textarea". With
 * `options`, each a value or `[value, name]`, it is a menu. `unlabelled` hides the label from sight.
 */
export function Field({ label, hint, error, unlabelled, mono, ...control }) {
  const id = useId();
  const note = error || hint;
  const props = {
    ...control,
    id,
    class: classes(mono && "mono"),
    "aria-describedby": note ? `${id}-note` : null,
    "aria-invalid": error ? true : null,
  };
  return html`
    <div class=${classes("field", control.type === "checkbox" && "check", control.class)}>
      <label for=${id} class=${classes(unlabelled && "unseen")}>${label}</label>
      <${Control} ...${props} />
      ${note && html`<small id=${`${id}-note`} class=${error ? "fault" : "muted"}>${note}</small>`}
    </div>
  `;
}

function Control({ type = "text", options, value, onChange, ...rest }) {
  const onInput = ({ target }) => onChange(type === "checkbox" ? target.checked : target.value);
  if (options) {
    const pairs = options.map((one) => (Array.isArray(one) ? one : [one, one]));
    return html`
      <select value=${value} onChange=${onInput} ...${rest}>
        ${pairs.map(([value, name]) => html`<option value=${value}>${name}</option>`)}
      </select>
    `;
  }
  if (type === "checkbox") {
    return html`<input type="checkbox" checked=${value} onChange=${onInput} ...${rest} />`;
  }
  const text = { value, onInput, spellcheck: false, autocapitalize: "off", ...rest };
  return type === "textarea"
    ? html`<textarea rows="3" ...${text} />`
    : html`<input type=${type} autocomplete="off" ...${text} />`;
}

/** Calls `onChange` when the typing pauses, or on Enter. */
export function Search({ label, value = "", onChange }) {
  const [typed, setTyped] = useState(value);
  const sent = useRef(value);
  const timer = useRef();
  useEffect(() => {
    if (value !== sent.current) setTyped((sent.current = value));
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function search(text, seconds) {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => onChange((sent.current = text)), seconds * 1000);
  }

  return html`
    <div class="search">
      <${Icon} name="search" />
      <input type="search" aria-label=${label} placeholder=${label} value=${typed}
        spellcheck=${false} autocapitalize="off"
        onInput=${({ target }) => search(target.value, TYPING_SECONDS)}
        onKeyDown=${({ key, target }) => key === "Enter" && search(target.value, 0)} />
    </div>
  `;
}
