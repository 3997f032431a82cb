// The Card tab: what the agent may ever do.
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Empty } from "../../parts/empty.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Table } from "../../parts/table.js";
import { visible } from "../../parts/viewer.js";
import { html } from "../../ui.js";
import { agentHref, agentUrl } from "./names.js";

const PARTS = [
  { bound: "lowerBound", sign: "positive", says: "may", tone: "good" },
  { bound: "lowerBound", sign: "negative", says: "may not", tone: "warn" },
  { bound: "upperBound", sign: "positive", says: "at most", tone: "info" },
  { bound: "upperBound", sign: "negative", says: "never", tone: "bad" },
];

const GRANTS = [
  { name: "Effect", cell: ({ tone, says }) => html`<${Badge} tone=${tone}>${says}<//>` },
  { name: "Grant", kind: "wide", cell: ({ grant }) => html`<span class="mono">${visible(grant)}</span>` },
  { name: "In the card", kind: "optional muted mono", cell: ({ bound, sign }) => `${bound}.${sign}` },
];

const LOANS = [
  { name: "Card", kind: "mono", cell: (loan) => loan.id },
  { name: "Lent to", kind: "wide", cell: (loan) => html`<a href=${agentHref(loan.to, "card")}>${visible(loan.to)}</a>` },
];

export function Cards({ id, agent }) {
  const state = useGet(`${agentUrl(id)}/inspect`, null, { version: agent.entries });
  const draw = ({ cards, revoked, loans }) => html`
    ${cards.map((held) => html`<${Card} ...${held} />`)}
    ${!cards.length &&
    html`<${Panel} flush><${Empty} icon="key-round" title="It holds no card">
      Write an <code>initialCard</code> for its type in the manifest, or grant one with <code>perdure card grant</code>.
    <//><//>`}
    ${loans.length > 0 && html`<${Panel} flush title="Lent to others"><${Table} label="Loans" columns=${LOANS} rows=${loans} /><//>`}
    ${revoked.length > 0 && html`<p class="muted">Revoked: ${revoked.join(", ")}</p>`}
  `;
  return html`<${Loaded} state=${state}>${draw}<//>`;
}

function Card({ id, card, by, derived }) {
  const grants = PARTS.flatMap((part) => card[part.bound][part.sign].map((grant) => ({ ...part, grant })));
  return html`
    <${Panel} flush title=${id === "initial" ? "The initial card" : `Card ${id}`} description=${html`${derived ? "Derived by" : "From"} ${visible(by)}`}>
      <${Table} label=${`Grants of the card ${id}`} columns=${GRANTS} rows=${grants} />
    <//>
  `;
}
