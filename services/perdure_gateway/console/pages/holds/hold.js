import { get, path } from "../../api.js";
import { useFollow, useGet } from "../../hooks.js";
import { Badge } from "../../parts/badge.js";
import { Button } from "../../parts/button.js";
import { toolName } from "../../parts/happenings.js";
import { Loaded } from "../../parts/loaded.js";
import { Notice } from "../../parts/notice.js";
import { Facts, Panel } from "../../parts/page.js";
import { Time } from "../../parts/time.js";
import { visible } from "../../parts/viewer.js";
import { href } from "../../router.js";
import { html, useState } from "../../ui.js";
import { agentHref } from "../agent/names.js";
import { machineHref } from "../machines/marks.js";
import { Arguments } from "./arguments.js";
import { Decision } from "./decision.js";
import { Standing } from "./inbox.js";
import { Past } from "./past.js";

export function Hold({ id, back, next, onDecided }) {
  const [hold, setHold] = useState();
  // The first ruling stands, so an answer that was on its way cannot take one back.
  const learn = (news) => setHold((known) => (known?.ruling ? known : { ...known, ...news }));
  const error = useFollow(
    async (signal) => {
      const news = await get(path`/v1/holds/${id}`, {}, { signal });
      learn(news);
      return !news.ruling;
    },
    [id],
    { every: 2 },
  );

  function decided(news) {
    learn(news);
    onDecided();
  }

  return html`
    <article class="hold stack">
      <${Button} kind="quiet" small class="back" icon="arrow-left" href=${back}>All holds<//>
      <${Loaded} state=${{ data: hold, error }}>
        ${() => html`
          <${Call} hold=${hold} />
          <${Rules} hold=${hold} />
          <${Past} session=${hold.call.session.id} />
          <${Decision} hold=${hold} next=${next} onDecided=${decided} />
        `}
      <//>
    </article>
  `;
}

function Call({ hold }) {
  const { source, client, session, machine, user, tool, cwd } = hold.call;
  const facts = {
    [source === "agent" ? "Agent" : "Session"]: html`
      <a href=${source === "agent" ? agentHref(session.id) : href("/activity", { session: session.id })}>
        ${visible(session.id)}
      </a>
    `,
    Client: source !== "agent" && html`${visible(client)} <span class="muted">by ${source}</span>`,
    Machine: machine.name && html`<a href=${machineHref(machine.name)}>${visible(machine.name)}</a>`,
    User: user.name && visible(user.name),
    Folder: cwd && html`<span class="mono">${visible(cwd)}</span>`,
    Labels: session.labels.length > 0 &&
      html`<span class="row">${session.labels.map((label) => html`<${Badge}>${label}<//>`)}</span>`,
    Held: html`<${Time} at=${hold.opened_at} />`,
  };
  return html`
    <section class="panel hold-call" aria-label="The call">
      <header><h2>${visible(toolName(tool))}</h2><${Standing} hold=${hold} /></header>
      <div class="panel-body stack">
        <${Arguments} args=${hold.args} />
        <${Facts} inline items=${facts} />
      </div>
    </section>
  `;
}

function Rules({ hold: { asks, revision, passed } }) {
  const rules = useGet("/v1/rules", { revision }).data?.rules ?? [];
  return html`
    <${Panel} title="Why it is held" actions=${html`<small class="muted">Revision ${revision} of the rules</small>`}>
      ${asks.map((ask) => {
        const when = rules.find((rule) => rule.id === ask.rule)?.when;
        return html`
          <div class="stack tight">
            <p><${Badge} tone="warn">${ask.rule}<//> ${visible(ask.reason)}</p>
            ${when && html`<p class="mono muted lines">${visible(when)}</p>`}
          </div>
        `;
      })}
      ${passed && html`<${Notice} title="The reviewer agent has left it to a person">${visible(passed)}<//>`}
    <//>
  `;
}
