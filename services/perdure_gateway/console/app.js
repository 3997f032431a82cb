import { useLoad } from "./hooks.js";
import { Empty } from "./parts/empty.js";
import { Frame } from "./parts/frame.js";
import { Loaded } from "./parts/loaded.js";
import { Notice, ProblemNotice } from "./parts/notice.js";
import { PageHeader } from "./parts/page.js";
import { Toasts } from "./parts/toast.js";
import { href, match, navigate, usePlace } from "./router.js";
import { HOME, ROUTES, SIGN_IN } from "./routes.js";
import { refreshMe, useMe } from "./session.js";
import { html, render, useEffect, useErrorBoundary } from "./ui.js";

function App() {
  const { path } = usePlace();
  const me = useMe();
  const { error } = useLoad(refreshMe, []);
  useEffect(() => {
    if (path === "/") navigate(href(HOME), { replace: true });
  }, [path]);

  const route = ROUTES.find((route) => match(route.path, path));
  if (me === undefined || path === "/") {
    return error && html`<main class="alone"><${ProblemNotice} error=${error} /></main>`;
  }
  if (!me || route === SIGN_IN) return html`<main class="alone"><${Page} route=${SIGN_IN} /></main>`;
  const params = route && match(route.path, path);
  return html`
    <${Frame}>
      ${route ? html`<${Page} key=${route.page} route=${route} params=${params} />` : html`<${Lost} />`}
    <//>
    <${Toasts} />
  `;
}

function Page({ route, params }) {
  const [fault, forget] = useErrorBoundary((error) => reportError(error));
  const module = useLoad(() => import(`./pages/${route.page}.js`), [route.page]);
  const place = usePlace();
  useEffect(() => {
    if (fault) forget();
  }, [place]);
  if (fault) {
    return html`
      <${Notice} tone="bad" title="The console could not draw this page">
        ${String(fault)}. Reload it, and if that does not help, report this as a bug.
      <//>
    `;
  }
  return html`<${Loaded} state=${module}>${(page) => html`<${page.default} ...${route.props} ...${params} />`}<//>`;
}

function Lost() {
  return html`
    <${PageHeader} title="No such page" />
    <${Empty} icon="search" title="Nothing is at this address">
      Check the link, or <a href=${href(HOME)}>go to the agents</a>.
    <//>
  `;
}

render(html`<${App} />`, document.getElementById("app"));
