// A machine's last report. Every text in it is the machine's own word.
import { count, number } from "../../format.js";
import { Badge } from "../../parts/badge.js";
import { Notice } from "../../parts/notice.js";
import { Panel } from "../../parts/page.js";
import { Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { visible, withCode } from "../../parts/viewer.js";
import { html } from "../../ui.js";
import { FAULTS } from "./marks.js";

const FINDINGS = {
  "plaintext-secret": ["bad", "Secret in plain text"],
  "permissions-off": ["bad", "Permissions off"],
  "unpinned-server": ["warn", "Unpinned MCP server"],
  unreadable: [null, "Unreadable file"],
};

const named = (name) => ({ name, cell: (one) => html`<strong>${visible(one.name)}</strong>` });
const none = (...words) => html`<p class="panel-body muted">${words}</p>`;

export const Warnings = ({ quiet, faults }) => html`
  ${quiet.map(
    ({ client, evidence, tools, since, fix }) => html`
      <${Notice} tone="bad" title="Inline enforcement quiet">
        The ${evidence} shows that ${visible(client || "a client")} has run ${count(tools, "tool")} that no hook
        reported${Date.parse(since) ? html`, beginning <${Time} at=${since} />` : ""}. ${withCode(fix)}
      <//>
    `,
  )}
  ${faults.map(
    ({ kind, detail, fix }) =>
      html`<${Notice} tone="bad" title=${`The guard reports: ${FAULTS[kind]}`}>${withCode(`${detail} ${fix}`)}<//>`,
  )}
`;

export function Report({ clients, quiet, shadow, processes_scanned, findings, findings_left_out }) {
  const unseen = processes_scanned ? "" : " Its processes were not looked at.";
  const more = findings_left_out ? ` ${number(findings_left_out)} more are not listed.` : "";
  return html`
    <div class="stack machine-report">
      <${Panel} flush title="Wired clients" description="Coding agents that ask the guard before each call.">
        <${Table} label="Wired clients" columns=${clientColumns(quiet)} rows=${clients}
          empty=${none("None. On the machine, run ", html`<code>perdure guard install</code>`, ".")} />
      <//>
      <${Panel} flush title="Shadow AI" description=${`Tools on it that are not under the rules.${unseen}`}>
        <${Table} label="Shadow AI" columns=${SHADOW} rows=${shadow} empty=${none("None was found.")} />
      <//>
      <${Panel} flush title="Config findings" description=${`In its clients' settings. No value is sent.${more}`}>
        <${Table} label="Config findings" columns=${CONFIG} rows=${findings} empty=${none("Nothing was found.")} />
      <//>
    </div>
  `;
}

const clientColumns = (quiet) => [
  named("Client"),
  {
    name: "Hook",
    kind: "wide",
    cell({ name, fault, fix }) {
      if (fault) return html`<${Badge} dot tone="bad">broken<//> ${withCode(`${fault}. ${fix}`)}`;
      const isQuiet = quiet.some(({ client }) => client === name);
      return html`<${Badge} dot tone=${isQuiet ? "bad" : "good"}>${isQuiet ? "quiet" : "wired"}<//>`;
    },
  },
];

const SHADOW = [
  named("Tool"),
  {
    name: "State",
    cell: ({ running }) => html`<${Badge} dot tone=${running && "violet"}>${running ? "running" : "installed"}<//>`,
  },
  {
    name: "What to do",
    kind: "wide",
    cell: ({ name, can_be_wired }) =>
      can_be_wired
        ? html`<code>perdure guard install ${visible(name)}</code>`
        : html`<span class="muted">It has no hook that the guard can use.</span>`,
  },
];

const CONFIG = [
  {
    name: "Finding",
    cell: ({ kind }) => html`<${Badge} tone=${FINDINGS[kind][0]}>${FINDINGS[kind][1]}<//>`,
  },
  {
    name: "Where",
    kind: "wide",
    cell: ({ name, file, where }) => html`
      <strong>${visible(name)}</strong>
      <p class="mono muted">${visible([file, where].filter(Boolean).join(": "))}</p>
    `,
  },
  { name: "Client", kind: "optional", cell: ({ client }) => visible(client) },
];
