// What pages are laid out with.
import { classes, html, useEffect, useId } from "../ui.js";

/**
 * `title` is text, and `heading` stands in for it on the page. `trail` is `[{name, href}]`, the views
 * above this one. The children are its actions.
 */
export function PageHeader({ title, heading = title, badge, description, trail, children }) {
  useEffect(() => {
    document.title = `${title} · perdure`;
  }, [title]);
  return html`
    <header class="page-header">
      <div>
        ${trail &&
        html`<nav class="trail" aria-label="Breadcrumbs">
          ${trail.map((step) => html`<a href=${step.href}>${step.name}</a>`)}
        </nav>`}
        <div class="page-title"><h1>${heading}</h1>${badge}</div>
        ${description && html`<p class="muted">${description}</p>`}
      </div>
      ${children && html`<div class="row">${children}</div>`}
    </header>
  `;
}

/** `flush` takes away the padding, for a table. */
export function Panel({ title, description, actions, flush, children, ...rest }) {
  const id = useId();
  return html`
    <section ...${rest} class=${classes("panel", rest.class)} aria-labelledby=${title && id}>
      ${title &&
      html`<header>
        <div>
          <h2 id=${id}>${title}</h2>
          ${description && html`<p class="muted">${description}</p>`}
        </div>
        ${actions && html`<div class="row">${actions}</div>`}
      </header>`}
      <div class=${flush ? "panel-flush" : "panel-body stack"}>${children}</div>
    </section>
  `;
}

/** `items` maps names to values. Those that are null, false or empty are left out. */
export const Facts = ({ items, inline }) => html`
  <dl class=${classes("facts", inline && "inline")}>
    ${Object.entries(items)
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>
`;

/** One large figure. Put several in a `div class="stats"`. */
export const Stat = ({ name, value, note, tone }) => html`
  <div class=${classes("stat", tone)}>
    <span>${name}</span><strong>${value}</strong>${note && html`<small>${note}</small>`}
  </div>
`;
