import { html } from "../ui.js";

/** Links, since every view has a URL. A tab is `{name, href, current, count}`. */
export const Tabs = ({ label, tabs }) => html`
  <nav class="tabs" aria-label=${label}>
    ${tabs.map(
      (tab) => html`
        <a key=${tab.name} href=${tab.href} aria-current=${tab.current ? "page" : null}>
          ${tab.name}${tab.count != null && html`<span class="badge">${tab.count}</span>`}
        </a>
      `,
    )}
  </nav>
`;
