// One entry. What is shown is the proof's own copy, so it is what the proof is about.
import { path } from "../../api.js";
import { useGet } from "../../hooks.js";
import { entryHref } from "../../parts/happenings.js";
import { Loaded } from "../../parts/loaded.js";
import { Notice } from "../../parts/notice.js";
import { Facts, PageHeader, Panel } from "../../parts/page.js";
import { Time } from "../../parts/time.js";
import { Json, Text, visible } from "../../parts/viewer.js";
import { href } from "../../router.js";
import { html } from "../../ui.js";
import { agentHref } from "../agent/names.js";
import { useSearch } from "./feed.js";
import { Proof } from "./proof.js";
import { Entries, Outcome, subjectOf, text } from "./summary.js";

const RELATED = 20;

export default function Entry({ index }) {
  const url = path`/v1/record/entries/${index}/proof`;
  const proof = useGet(url);
  const event = proof.data?.entry.body;
  return html`
    <${PageHeader} title=${`Entry ${index}`} trail=${[{ name: "Activity", href: href("/activity") }]}
      badge=${event && html`<${Outcome} event=${event} />`} />
    <${Loaded} state=${proof}>
      ${(data) => html`
        <div class="split">
          <div class="stack">
            <${Event} event=${event} />
            <${Related} title="Said about it" index=${data.entry.index} filters=${{ about: index }} />
            ${event.call_id &&
            html`<${Related} title="The same call" index=${data.entry.index}
              filters=${{ session: event.session, call_id: event.call_id }} />`}
            <${Panel} title="As it is signed"><${Json} value=${data.entry} label="Signed entry" /><//>
          </div>
          <${Proof} proof=${data} url=${url} />
        </div>
      `}
    <//>
  `;
}

const listed = (values, draw) =>
  Array.isArray(values) && values.length > 0 && html`<span class="row">${values.map(draw)}</span>`;

function Event({ event }) {
  const { call, verdict, ruling, redaction } = event;
  const plain = (value) => value && visible(text(value));
  const filter = (name) => event[name] && html`<a href=${href("/activity", { [name]: event[name] })}>${plain(event[name])}</a>`;
  const rule = (id) => html`<a href=${href(path`/rules/history/${verdict.revision ?? 0}`, { rule: id })}>${plain(id)}</a>`;
  const facts = {
    When: Number.isFinite(new Date(event.at / 1000).getTime()) && html`<${Time} at=${event.at / 1000} as="full" />`,
    Source: plain([event.source ?? "workspace", event.client].filter(Boolean).map(text).join(" · ")),
    Session: filter("session"),
    Agent: event.source === "agent" && event.session && html`<a href=${agentHref(event.session)}>Its page</a>`,
    Machine: filter("machine"),
    By: plain(event.by || ruling?.by),
    Rules: listed(verdict?.rules, rule),
    Observed: listed(verdict?.observed, rule),
    Reason: plain(verdict?.reason),
    Hold: filter("hold"),
    Note: plain(ruling?.note),
    About: listed(event.about, (other) => html`<a href=${entryHref(Number(other))}>Entry ${text(other)}</a>`),
  };
  const hidden = [redaction?.changed, redaction?.cut].flatMap((fields) => Object.keys(fields ?? {}));
  const part = (name, value) =>
    value &&
    html`<div class="stack tight">
      <h3>${name}</h3>
      ${typeof value === "string" ? html`<${Text} label=${name} text=${value} />` : html`<${Json} label=${name} value=${value} />`}
    </div>`;
  return html`
    <${Panel} title=${visible([event.kind, event.action, subjectOf(event)].filter(Boolean).map(text).join(" · "))}>
      <${Facts} items=${facts} />
      ${part("Text", event.text)} ${part("Arguments", call?.args)} ${part("Result", call?.result?.text)}
      ${part("Error", event.error?.message)} ${part("Details", event.details)}
      ${hidden.length > 0 && html`<${Notice}>Redacted or cut before it was signed: ${visible(hidden.join(", "))}<//>`}
    <//>
  `;
}

function Related({ title, index, filters }) {
  const { data } = useSearch({ ...filters, limit: RELATED });
  if (!data?.entries.some((entry) => entry.index !== index)) return null;
  return html`
    <${Panel} flush class="activity activity-related" title=${title}
      actions=${data.more && html`<a href=${href("/activity", filters)}>All of them</a>`}>
      <${Entries} label=${title} entries=${data.entries.toReversed()} current=${index} />
    <//>
  `;
}
