// The two uses of the workspace's language model.
import { useGet } from "../../hooks.js";
import { Field } from "../../parts/field.js";
import { useMay } from "../../session.js";
import { html } from "../../ui.js";
import { Section } from "./section.js";

const APIS = [["", "Off"], ["anthropic", "Anthropic Messages"], ["openai", "OpenAI, or compatible"]];
const URLS = { anthropic: "https://api.anthropic.com", openai: "https://api.openai.com/v1" };

export function Reviewer({ settings: { reviewer }, onSaved }) {
  const { api = "", url = "", model = "", secret } = reviewer ?? {};
  const stored = useGet(useMay("keep_secrets") && "/v1/secrets").data?.secrets.map(({ name }) => name) ?? [];
  const secrets = [["", "None"], ...new Set([...stored, secret].filter(Boolean))];
  const toPatch = (_, { api, url, model, secret }) => ({
    reviewer: api ? { api, url: url.trim(), model: model.trim(), secret: secret || null } : null,
  });
  return html`
    <${Section} title="Reviewer agent" saved=${{ api, url, model, secret: secret ?? "" }} toPatch=${toPatch} onSaved=${onSaved}
      description=${html`It is sent each held call whose rule says <code>decider: reviewer</code>, arguments included.
        It may deny, and approves only where the rule lets it.`}>
      ${(field, { api }) => html`
        <div class="pair">
          <${Field} label="API" options=${APIS} ...${field("api")} />
          ${api &&
          html`
            <${Field} label="Model" required ...${field("model")} />
            <${Field} label="URL" type="url" required placeholder=${URLS[api]} ...${field("url")} />
            <${Field} label="API key" options=${secrets} ...${field("secret")}
              hint=${html`A stored secret: <code>perdure secret set NAME --host HOST</code>`} />
          `}
        </div>
      `}
    <//>
  `;
}

export function Investigators({ settings, onSaved }) {
  const { investigators, read_payloads, investigations_per_day, reviewer } = settings;
  const toPatch = ({ investigations_per_day: most, ...edits }) => ({ ...edits, investigations_per_day: most && Number(most) });
  return html`
    <${Section} title="Investigators" saved=${{ investigators, read_payloads, investigations_per_day }}
      toPatch=${toPatch} onSaved=${onSaved}
      description="The reviewer's model reads each finished session in the redacted record. It raises flags and proposes rules, and cannot act.">
      ${(field) => html`
        <${Field} type="checkbox" label="Read finished sessions" disabled=${!reviewer} ...${field("investigators")}
          hint=${!reviewer && "First give the reviewer agent a model."} />
        <${Field} type="checkbox" label="Read payloads" ...${field("read_payloads")}
          hint="The model then also sees results, and much more of the arguments." />
        <div class="pair">
          <${Field} type="number" label="Sessions a day, at most" min="1" required ...${field("investigations_per_day")} />
        </div>
      `}
    <//>
  `;
}
