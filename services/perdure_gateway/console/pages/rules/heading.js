import { Badge } from "../../parts/badge.js";
import { PageHeader } from "../../parts/page.js";
import { Tabs } from "../../parts/tabs.js";
import { href, usePlace } from "../../router.js";
import { html } from "../../ui.js";

const VIEWS = { "/rules": "Editor", "/rules/history": "History" };

export function Heading({ revision, children }) {
  const { path } = usePlace();
  const tabs = Object.entries(VIEWS).map(([to, name]) => ({ name, href: href(to), current: to === path }));
  return html`
    <${PageHeader} title="Rules" description="What the workspace allows now. Of the rules that match a call, the strictest wins."
      badge=${revision > 0 && html`<${Badge} dot tone="good">Revision ${revision} is in force<//>`}>${children}<//>
    <${Tabs} label="Views of the rules" tabs=${tabs} />
  `;
}
