import { href, usePlace } from "../router.js";
import { HOME, SECTIONS } from "../routes.js";
import { classes, html, useEffect, useRef, useState } from "../ui.js";
import { Account } from "./account.js";
import { Button } from "./button.js";
import { Icon } from "./icon.js";
import { ThemeSwitch } from "./theme.js";

const GROUPS = [...new Set(SECTIONS.map((section) => section.group))];

export function Frame({ children }) {
  const { path } = usePlace();
  const [isOpen, setOpen] = useState(false);
  const main = useRef();
  const shown = useRef(path);

  // What a browser does when it loads a page. Tabs stay where they are.
  useEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    if (document.activeElement.closest(".tabs")) return;
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  function skip(event) {
    event.preventDefault();
    main.current.focus();
  }

  return html`
    <div class="frame">
      <header
        class=${classes("sidebar", isOpen && "open")}
        onKeyDown=${(event) => event.key === "Escape" && setOpen(false)}
      >
        <a class="skip" href="#main" onClick=${skip}>Skip to the page</a>
        <div class="brand">
          <a href=${href(HOME)}><img src="/console/static/logo.svg" alt="" />perdure</a>
          <${Button} kind="quiet" class="menu" icon=${isOpen ? "x" : "menu"} label="Menu"
            aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)} />
        </div>
        <nav aria-label="Sections" onClick=${() => setOpen(false)}>
          ${GROUPS.map((group) => html`<${Group} group=${group} path=${path} />`)}
        </nav>
        <div class="sidebar-foot"><${Account} /><${ThemeSwitch} /></div>
      </header>
      <main id="main" tabindex="-1" ref=${main}>${children}</main>
    </div>
  `;
}

function Group({ group, path }) {
  const isCurrent = (section) => `${path}/`.startsWith(`${section.path}/`);
  const sections = SECTIONS.filter((one) => one.group === group);
  return html`
    <p class="nav-group">${group}</p>
    ${sections.map(
      (section) => html`
        <a href=${href(section.path)} aria-current=${isCurrent(section) ? "page" : null}>
          <${Icon} name=${section.icon} />${section.name}
        </a>
      `,
    )}
  `;
}
