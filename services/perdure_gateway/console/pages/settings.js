import { NeedsRole } from "../parts/needs-role.js";
import { PageHeader } from "../parts/page.js";
import { Tabs } from "../parts/tabs.js";
import { href } from "../router.js";
import { useMay } from "../session.js";
import { html } from "../ui.js";
import { Enrolment } from "./settings/enrolment.js";
import { People } from "./settings/people.js";
import { Policy } from "./settings/policy.js";
import { Tokens } from "./settings/tokens.js";

const TABS = [
  { name: "Policy", path: "", View: Policy, needs: "observe" },
  { name: "People", path: "/people", View: People, needs: "appoint" },
  { name: "Tokens", path: "/tokens", View: Tokens, needs: "issue" },
  { name: "Enrolment", path: "/enrolment", View: Enrolment, needs: "enrol" },
];

export default function Settings({ tab }) {
  const current = TABS.find(({ path }) => path === `/${tab}`) ?? TABS[0];
  const tabs = TABS.map((one) => ({ name: one.name, href: href(`/settings${one.path}`), current: one === current }));
  return html`
    <${PageHeader} title="Settings" description="They hold for the whole workspace, and each change is in the record." />
    <${Tabs} label="Settings" tabs=${tabs} />
    ${useMay(current.needs)
      ? html`<${current.View} />`
      : html`<${NeedsRole} title="This is for admins">It decides who is let in.<//>`}
  `;
}
