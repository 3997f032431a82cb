// Stands in for any page while nobody is signed in. Links and the provider lead to its own URL.
import { post } from "../api.js";
import { useAction, useGet } from "../hooks.js";
import { Button } from "../parts/button.js";
import { Field } from "../parts/field.js";
import { ProblemNotice } from "../parts/notice.js";
import { href, navigate, usePlace } from "../router.js";
import { HOME, SIGN_IN } from "../routes.js";
import { refreshMe, useMe } from "../session.js";
import { html, useEffect, useState } from "../ui.js";

const HERE = SIGN_IN.path;
const RETURN_TO = "return-to";

export default function SignIn() {
  const place = usePlace();
  const me = useMe();
  const [token, setToken] = useState("");
  const provider = useGet("/auth/ways").data?.provider;
  const { run, busy, error } = useAction((step) => step());
  const isHere = place.path === HERE;

  async function enter(route, json, next) {
    await post(route, { json }).finally(refreshMe);
    if (isHere) navigate(next ?? href(HOME), { replace: true });
  }

  async function leaveForProvider() {
    const { url } = await post("/auth/oidc/begin");
    sessionStorage.setItem(RETURN_TO, isHere ? href(HOME) : location.pathname + location.search);
    location.assign(url);
  }

  useEffect(() => {
    document.title = "Sign in · perdure";
    const code = new URLSearchParams(location.hash.slice(1)).get("code");
    if (!isHere || !(code || place.query.state)) return;
    // A code has no place in the address bar, or in the history.
    navigate(href(HERE), { replace: true });
    if (code) run(() => enter("/auth/sign-in", { code }));
    else run(() => enter("/auth/oidc/finish", place.query, sessionStorage.getItem(RETURN_TO)));
  }, [place]);

  function submit(event) {
    event.preventDefault();
    run(() => enter("/auth/sign-in", { token }));
  }

  return html`
    <div class="sign-in stack" aria-busy=${busy}>
      <header>
        <img src="/console/static/logo.svg" alt="" />
        <h1>Sign in to perdure</h1>
        <p class="muted">${location.host}</p>
      </header>
      <${ProblemNotice} error=${error && { title: "That did not sign you in", detail: error.message }} />
      <div class="panel panel-body stack">
        ${me && html`<${Button} href=${href(HOME)} icon="user">Go on as ${me.name}<//>`}
        ${provider &&
        html`
          <${Button} kind="primary" icon="shield-check" busy=${busy} onClick=${() => run(leaveForProvider)}>
            Continue with ${provider}
          <//>
          <p class="or muted">or</p>
        `}
        <form class="stack" onSubmit=${submit}>
          <${Field} label="Token" type="password" mono required value=${token} onChange=${setToken}
            autocomplete="current-password" />
          <${Button} type="submit" kind=${provider ? null : "primary"} busy=${busy}>Sign in<//>
        </form>
      </div>
      <p class="muted">
        With a terminal at hand, <code>perdure console</code> signs you in. Otherwise, ask an admin for a token.
      </p>
    </div>
  `;
}
