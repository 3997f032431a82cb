import { html, useEffect, useState } from "../ui.js";
import { Button } from "./button.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (prefersDark.matches ? "dark" : "light");

/** Choosing the system's own theme goes back to following the system. */
export function ThemeSwitch() {
  const root = document.documentElement;
  const [, redraw] = useState();
  const other = () => ((root.dataset.theme ?? system()) === "dark" ? "light" : "dark");
  useEffect(() => {
    const follow = () => redraw({});
    prefersDark.addEventListener("change", follow);
    return () => prefersDark.removeEventListener("change", follow);
  }, []);

  function choose() {
    const theme = other();
    if (theme === system()) delete root.dataset.theme;
    else root.dataset.theme = theme;
    redraw({});
    try {
      localStorage.setItem("theme", root.dataset.theme ?? "");
    } catch {
      // Where storage is refused, the choice lasts as long as the page.
    }
  }

  return html`
    <${Button} kind="quiet" icon=${other() === "dark" ? "moon" : "sun"}
      label=${`Use the ${other()} theme`} onClick=${choose} />
  `;
}
