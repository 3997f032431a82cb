import { path } from "../../api.js";
import { href } from "../../router.js";

/** An id is `app/Type/name`, where only the name may hold a slash. */
export function splitId(id) {
  const [app, type, ...name] = id.split("/");
  return { app, type, name: name.join("/") };
}

/** The URL of an agent's page, or of one of its tabs. */
export function agentHref(id, tab, query) {
  const { app, type, name } = splitId(id);
  return href(path`/agents/${app}/${type}/${name}` + (tab ? `/${tab}` : ""), query);
}

/** Where the API has it. */
export function agentUrl(id) {
  const { app, type, name } = splitId(id);
  return path`/v1/apps/${app}/agents/${type}/${name}`;
}
