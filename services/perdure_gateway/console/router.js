// Paths here leave out the /console in front of them. A plain link to a view needs no reload.
import { withQuery } from "./api.js";
import { store } from "./store.js";

const BASE = "/console";

const read = () => ({
  path: location.pathname.slice(BASE.length).replace(/(.)\/$/, "$1") || "/",
  query: Object.fromEntries(new URLSearchParams(location.search)),
});
const place = store(read());

/** `{path, query}` */
export const usePlace = place.use;

/** The URL of a view, for a link or for `navigate`. */
export const href = (path, query) => withQuery(BASE + path, query);

export function navigate(url, { replace = false, state = null } = {}) {
  history[replace ? "replaceState" : "pushState"](state, "", url);
  place.set(read());
}

/** `[query, change]`. `change({a: 1, b: null})` sets and removes, and takes `navigate`'s options. */
export function useQuery() {
  const change = (changes, options) =>
    navigate(href(place.get().path, { ...place.get().query, ...changes }), options);
  return [usePlace().query, change];
}

/** The values of the `:names` in `pattern`, or null if `path` does not fit it. */
export function match(pattern, path) {
  const wanted = pattern.split("/");
  const given = path.split("/");
  if (wanted.length !== given.length) return null;
  const params = {};
  for (const [at, part] of wanted.entries()) {
    if (part.startsWith(":") && given[at]) params[part.slice(1)] = unescaped(given[at]);
    else if (part !== given[at]) return null;
  }
  return params;
}

function unescaped(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // A "%" that was typed into the address as it stands.
  }
}

addEventListener("popstate", () => place.set(read()));

addEventListener("click", (event) => {
  const link = event.target.closest?.(`a[href^="${BASE}/"]:not([target], [download])`);
  const isPlain = !(event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (link && isPlain && !event.defaultPrevented) {
    event.preventDefault();
    navigate(link.getAttribute("href"));
  }
});
