// The Invoke tab: a form made from a method's schema.
import { newKey, path, post } from "../../api.js";
import { useAction, useGet } from "../../hooks.js";
import { Button } from "../../parts/button.js";
import { Empty } from "../../parts/empty.js";
import { Field } from "../../parts/field.js";
import { Loaded } from "../../parts/loaded.js";
import { Notice, ProblemNotice } from "../../parts/notice.js";
import { Panel } from "../../parts/page.js";
import { Json } from "../../parts/viewer.js";
import { useQuery } from "../../router.js";
import { html, useMemo, useRef, useState } from "../../ui.js";
import { agentHref, agentUrl, splitId } from "./names.js";
import { Failure } from "./payloads.js";
import { argumentsOf, faultIn, fieldsOf, typeOf } from "./schema.js";

const WAIT_SECONDS = 3;
const WHOLE = "json";

export function Invoke({ id, agent, reload }) {
  const { app, type } = splitId(id);
  const [{ method: wanted }, change] = useQuery();
  const state = useGet(path`/v1/apps/${app}`, { revision: agent?.revision }, { keep: true });

  function draw({ agents }) {
    const methods = Object.keys(agents[type]?.methods ?? {});
    if (!methods.length) {
      return html`<${Panel} flush><${Empty} icon="bot" title="There is no method to invoke">
        Check the name of the type, or deploy an app that has it.
      <//><//>`;
    }
    const name = methods.includes(wanted) ? wanted : methods[0];
    const method = agents[type].methods[name];
    return html`
      <${Form} id=${id} name=${name} method=${method} reload=${reload} isLogged=${!(method.read_only || agents[type].ephemeral)}>
        <${Field} mono label="Method" options=${methods} value=${name} onChange=${(method) => change({ method }, { replace: true })}
          hint=${[method.description, method.read_only && "It is read-only, and leaves no entry."].filter(Boolean).join(" ")} />
      <//>
    `;
  }
  return html`<${Loaded} state=${state}>${draw}<//>`;
}

function Form({ id, name, method, isLogged, reload, children }) {
  const fields = useMemo(() => fieldsOf(method.parameters), [method]);
  const [drafts, setDrafts] = useState({});
  const [answer, setAnswer] = useState(null);
  const { typed = {}, faults = {} } = drafts[name] ?? {};
  const keep = (draft) => setDrafts((all) => ({ ...all, [name]: { ...all[name], ...draft } }));
  const type = (field) => (text) => keep({ typed: { ...typed, [field]: text }, faults: { ...faults, [field]: null } });
  const unanswered = useRef({});

  const invoke = useAction(async (body) => {
    setAnswer(null);
    // Until a request is answered, sending it again joins the invocation that it may have begun.
    if (unanswered.current.request !== name + body) unanswered.current = { request: name + body, key: newKey() };
    const headers = { "Content-Type": "application/json", "Idempotency-Key": unanswered.current.key };
    if (isLogged) headers.Prefer = `wait=${WAIT_SECONDS}`;
    try {
      setAnswer({ isLogged, ...(await post(agentUrl(id) + path`/invoke/${name}`, { body, headers })) });
    } catch (error) {
      if (error.code !== "invocation-failed" || !error.error) {
        if (!error.isPassing) unanswered.current = {};
        throw error;
      }
      setAnswer({ isLogged, error: error.error });
    }
    unanswered.current = {};
    reload();
  });

  function submit(event) {
    event.preventDefault();
    const found = WHOLE in typed ? { [WHOLE]: faultIn(typed[WHOLE].trim(), "json") } : {};
    const body = typed[WHOLE] ?? argumentsOf(fields, typed, found);
    keep({ faults: found });
    if (!Object.values(found).some(Boolean)) invoke.run(body);
    else requestAnimationFrame(() => event.target.querySelector("[aria-invalid]")?.focus());
  }

  function switchView() {
    const { [WHOLE]: whole, ...rest } = typed;
    keep({ typed: whole === undefined ? { ...rest, [WHOLE]: argumentsOf(fields, typed, {}) } : rest });
  }

  return html`
    <div class="columns invoke">
      <${Panel} title="Invoke a method">
        <form class="stack" onSubmit=${submit}>
          ${children}
          ${WHOLE in typed
            ? html`<${Field} mono type="textarea" label="Arguments, as one JSON object" value=${typed[WHOLE]}
                error=${faults[WHOLE]} onChange=${type(WHOLE)} />`
            : html`<${Fields} fields=${fields} typed=${typed} faults=${faults} type=${type} />`}
          <div class="row">
            <${Button} type="submit" kind="primary" icon="play" busy=${invoke.busy}>Invoke<//>
            <${Button} kind="quiet" onClick=${switchView}>${WHOLE in typed ? "Use the form" : "Write JSON"}<//>
          </div>
        </form>
      <//>
      <${Panel} title="Answer">
        <div class="stack" aria-live="polite">
          <${ProblemNotice} error=${invoke.error} />
          ${answer
            ? html`<${Answer} id=${id} answer=${answer} />`
            : !invoke.error && html`<p class="muted">${invoke.busy ? "Running…" : `It appears here. Its type is ${typeOf(method.returns)}.`}</p>`}
        </div>
      <//>
    </div>
  `;
}

const Fields = ({ fields, ...form }) =>
  fields.map((field) => {
    const { id, name, kind, schema } = field;
    if (kind === "group") {
      return html`<fieldset key=${id}><legend>${name}</legend><div class="stack"><${Fields} fields=${field.fields} ...${form} /></div></fieldset>`;
    }
    const fallback = "default" in schema ? `default ${JSON.stringify(schema.default)}` : "optional";
    const hint = [typeOf(schema) + (kind === "json" ? ", as JSON" : ""), !field.isRequired && fallback, schema.description];
    const options = field.options?.map((one) => [JSON.stringify(one), String(one)]);
    return html`
      <${Field} key=${id} label=${name} hint=${hint.filter(Boolean).join(" · ")} mono=${kind === "json"}
        ...${["string", "json"].includes(kind) ? { type: "textarea", rows: 1 } : {}}
        options=${options && [["", ""], ...options]} aria-required=${field.isRequired}
        value=${form.typed[id] ?? ""} error=${form.faults[id]} onChange=${form.type(id)} />
    `;
  });

const Answer = ({ id, answer }) => html`
  ${answer.error && html`<${Failure} error=${answer.error} />`}
  ${"result" in answer && html`<${Json} tall label="Result" value=${answer.result} />`}
  ${answer.key && html`<${Notice} title="It is accepted, and not finished yet">It goes on whether or not you stay.<//>`}
  ${answer.isLogged && html`<p><a href=${agentHref(id)}>See it on the timeline</a></p>`}
`;
