import { post } from "../../api.js";
import { count } from "../../format.js";
import { useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Button } from "../../parts/button.js";
import { Dialog } from "../../parts/dialog.js";
import { Field } from "../../parts/field.js";
import { Loaded } from "../../parts/loaded.js";
import { Facts, PageHeader, Panel } from "../../parts/page.js";
import { Time } from "../../parts/time.js";
import { toast } from "../../parts/toast.js";
import { visible } from "../../parts/viewer.js";
import { href, navigate, useQuery } from "../../router.js";
import { useMay } from "../../session.js";
import { html, useMemo, useState } from "../../ui.js";
import { Changes, isSame } from "./changes.js";
import { textOf } from "./draft.js";
import { Editor } from "./editor.js";
import { lineOfRule } from "./file.js";

const TRAIL = [
  { name: "Rules", href: href("/rules") },
  { name: "History", href: href("/rules/history") },
];

export default function Revision({ revision }) {
  const shown = useGet("/v1/rules", { revision });
  const inForce = useGet("/v1/rules").data?.revision;
  const [isAsking, setAsking] = useState(false);
  const isInForce = inForce === Number(revision);
  const mayRollBack = useMay("govern") && shown.data && inForce !== undefined && !isInForce;
  return html`
    <${PageHeader} title=${`Revision ${revision}`} trail=${TRAIL} badge=${isInForce && html`<${Badge} dot tone="good">In force<//>`}>
      ${mayRollBack && html`<${Button} icon="rotate-ccw" onClick=${() => setAsking(true)}>Roll back to this…<//>`}
    <//>
    <${Loaded} state=${shown}>${(data) => html`<${Contents} shown=${data} />`}<//>
    ${isAsking && html`<${RollBack} to=${revision} from=${inForce} onClose=${() => setAsking(false)} />`}
  `;
}

function Contents({ shown }) {
  const [{ rule }] = useQuery();
  const { revision, restores } = shown;
  const mark = useMemo(() => ({ line: lineOfRule(textOf(shown), rule) }), [shown, rule]);
  const changes = useGet("/v1/rules/diff", { old: Math.max(revision - 1, 0), new: revision });
  const facts = {
    Published: shown.at && html`<${Time} at=${shown.at} as="full" />`,
    By: shown.by && visible(shown.by),
    Restores: restores != null && html`<a href=${href(`/rules/history/${restores}`)}>Revision ${restores}</a>`,
    Note: shown.note && visible(shown.note),
  };
  return html`
    <${Facts} inline items=${facts} />
    <div class="split">
      <${Panel} flush title="rules.yaml" description=${count(shown.count, "rule")}>
        <${Editor} label="Rule file" text=${textOf(shown)} mark=${mark} />
      <//>
      <${Panel} title="What it changed">
        <${Difference} state=${changes} none="Nothing. A workspace begins with no rules." />
      <//>
    </div>
  `;
}

const Difference = ({ state, none }) => html`
  <${Loaded} state=${state}>
    ${(changes) => (isSame(changes) ? html`<p class="muted">${none}</p>` : html`<${Changes} inFull changes=${changes} />`)}
  <//>
`;

function RollBack({ to, from, onClose }) {
  const [note, setNote] = useState("");
  const changes = useGet("/v1/rules/diff", { old: from, new: to });
  async function rollBack() {
    const { revision } = await post("/v1/rules/rollback", { query: { to, expect: from, note } });
    toast(`Revision ${revision} is in force, with the rules of revision ${to}.`);
    navigate(href("/rules/history"));
  }
  return html`
    <${Dialog} wide title=${`Roll back to revision ${to}?`} action="Roll back" onSubmit=${rollBack} onClose=${onClose}>
      <p>Its rules come into force as a new revision. Revision ${from} stays in the history.</p>
      <${Field} label="Note" hint="For the history: why go back?" value=${note} onChange=${setNote} />
      <${Difference} state=${changes} none="Those are the very rules that are in force, so nothing would change." />
    <//>
  `;
}
