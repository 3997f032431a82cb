import { classes, html } from "../ui.js";
import { Icon } from "./icon.js";

/**
 * `kind` is "primary", "danger" or "quiet". With `href` it is a link. One that has only an icon
 * needs a `label`. One that is `busy` keeps the focus, which `disabled` would lose.
 */
export function Button({ kind, small, icon, label, busy, href, children, onClick, ...rest }) {
  const isBare = children == null;
  const props = {
    ...rest,
    class: classes("button", kind, small && "small", isBare && "bare", rest.class),
    "aria-label": label,
    title: rest.title ?? label,
    onClick: busy ? (event) => event.preventDefault() : onClick,
  };
  const content = html`${icon && html`<${Icon} name=${icon} />`}${children}`;
  return href
    ? html`<a href=${href} ...${props}>${content}</a>`
    : html`<button type="button" aria-disabled=${busy || null} ...${props}>${content}</button>`;
}
