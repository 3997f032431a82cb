import { PageHeader } from "../../parts/page.js";
import { Tabs } from "../../parts/tabs.js";
import { href, usePlace } from "../../router.js";
import { html } from "../../ui.js";

const VIEWS = { "/activity": "Entries", "/activity/sessions": "By session", "/activity/verify": "Verify" };

/** The tabs carry the `filters` along. */
export function Heading({ filters, children }) {
  const { path } = usePlace();
  const tabs = Object.entries(VIEWS).map(([to, name]) => ({ name, href: href(to, filters), current: to === path }));
  return html`
    <${PageHeader} title="Activity" description="The signed record of what agents did and people changed.">
      ${children}
    <//>
    <${Tabs} label="Views of the record" tabs=${tabs} />
  `;
}
