import { useGet } from "../../hooks.js";
import { Field } from "../../parts/field.js";
import { Loaded } from "../../parts/loaded.js";
import { Notice } from "../../parts/notice.js";
import { Time } from "../../parts/time.js";
import { useMay } from "../../session.js";
import { html, useState } from "../../ui.js";
import { Investigators, Reviewer } from "./reviewer.js";
import { Section } from "./section.js";

const ON_TIMEOUT = [["block", "Deny the call"], ["allow", "Let it go on, and raise an alert"]];

export function Policy() {
  const loaded = useGet("/v1/settings");
  const [saved, onSaved] = useState(null);
  const mayChange = useMay("govern");
  return html`
    ${mayChange || html`<${Notice}>You can read these settings. Only an admin can change them.<//>`}
    <${Loaded} state=${{ ...loaded, data: saved ?? loaded.data }}>
      ${(settings) => html`
        ${[Waiting, Reviewer, Investigators, Injection, SafeTools].map(
          (Part) => html`<${Part} settings=${settings} onSaved=${onSaved} />`,
        )}
        ${settings.by && html`<small class="muted">Last changed by ${settings.by}, <${Time} at=${settings.at} />.</small>`}
      `}
    <//>
  `;
}

/** As a rule writes it: 5400 is "1h30m". */
function written(seconds) {
  const parts = { d: seconds / 86400, h: (seconds % 86400) / 3600, m: (seconds % 3600) / 60, s: seconds % 60 };
  if (!Number.isInteger(seconds)) return `${seconds}s`;
  return Object.entries(parts).map(([unit, size]) => (size >= 1 ? Math.floor(size) + unit : "")).join("");
}

const Waiting = ({ settings: { wait, on_timeout }, onSaved }) => html`
  <${Section} title="Held calls" description="For the rules that do not say otherwise."
    saved=${{ wait: written(wait), on_timeout }} onSaved=${onSaved}>
    ${(field) => html`
      <div class="pair">
        <${Field} label="Default wait" hint="Such as 30s, 10m, 1h30m or 2d." required ...${field("wait")} />
        <${Field} label="If nobody decides" options=${ON_TIMEOUT} ...${field("on_timeout")} />
      </div>
    `}
  <//>
`;

function Injection({ settings: { injection_score, injection_seconds }, onSaved }) {
  const model = useGet("/v1/models").data?.injection;
  const toPatch = (edits) => ({ ...edits, injection_seconds: edits.injection_seconds && Number(edits.injection_seconds) });
  return html`
    <${Section} title="Injection check" saved=${{ injection_score, injection_seconds }} toPatch=${toPatch} onSaved=${onSaved}
      description=${html`A model scores what tools return. It blocks nothing itself: rules read <code>result.injection_score</code>.`}>
      ${(field, values) => html`
        <${Field} type="checkbox" label="Score results for prompt injection" ...${field("injection_score")}
          hint=${model?.state === "ready" && `The model is ${model.model}.`} />
        <div class="pair">
          <${Field} type="number" label="Seconds that a result may wait" min="0" step="any" required
            ...${field("injection_seconds")} />
        </div>
        ${values.injection_score && model && model.state !== "ready" &&
        html`<${Notice} tone="warn" title=${`The model is not ready (${model.state}), so every score is 0`}>${model.detail}<//>`}
      `}
    <//>
  `;
}

const SafeTools = ({ settings: { safe }, onSaved }) => html`
  <${Section} title="Restriction" description="What a restricted machine, agent or session may still call."
    saved=${{ safe: safe.join("\n") }} onSaved=${onSaved}
    toPatch=${({ safe }) => ({ safe: safe.split("\n").map((line) => line.trim()).filter(Boolean) })}>
    ${(field) => html`
      <${Field} type="textarea" mono label="Safe tools" ...${field("safe")}
        hint="One on each line: a tool, SERVER/TOOL, or a kind such as kind:read." />
    `}
  <//>
`;
