import { count } from "../../format.js";
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Empty } from "../../parts/empty.js";
import { Loaded } from "../../parts/loaded.js";
import { Panel } from "../../parts/page.js";
import { Pager, Table } from "../../parts/table.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { href, useQuery } from "../../router.js";
import { html } from "../../ui.js";
import { Heading } from "./heading.js";

const ROWS = 50;

export default function History() {
  const [{ cursor }] = useQuery();
  const history = useGet("/v1/rules/history", { cursor, limit: ROWS });
  const inForce = useGet("/v1/rules").data?.revision;
  const columns = [
    {
      name: "Revision",
      cell: ({ revision }) => html`
        <a class="row-link" href=${href(`/rules/history/${revision}`)}>Revision ${revision}</a>
        ${" "}${revision === inForce && html`<${Badge} tone="good">in force<//>`}
      `,
    },
    {
      name: "Note",
      kind: "wide",
      cell: ({ note, restores }) => html`${restores != null && html`<${Badge}>back to ${restores}<//>`} ${visible(note)}`,
    },
    { name: "Rules", kind: "number optional", cell: (one) => count(one.count, "rule") },
    { name: "By", kind: "optional", cell: ({ by }) => visible(by) },
    { name: "Published", kind: "optional", cell: ({ at }) => html`<${Time} at=${at} />` },
  ];
  const empty = html`
    <${Empty} icon="scale" title="No rules have been published" command="perdure rules apply rules.yaml">
      Write some in <a href=${href("/rules")}>the editor</a>, or apply a file. Every revision is kept here.
    <//>
  `;
  return html`
    <${Heading} revision=${inForce} />
    <${Loaded} state=${history}>
      ${({ revisions, cursor: next }) => html`
        <${Panel} flush>
          <${Table} label="Revisions" columns=${columns} rows=${revisions} rowKey=${(one) => one.revision} empty=${empty} />
          <${Pager} next=${next} />
        <//>
      `}
    <//>
  `;
}
