// The only module that talks to the gateway.

/** A problem document from the gateway, or a failure to reach it, whose `status` is 0. */
export class Problem extends Error {
  constructor(document) {
    super(document.detail);
    Object.assign(this, document);
  }

  /** Whether the same request may yet succeed. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** Says "unauthenticated" when the gateway no longer knows who is asking. */
export const gateway = new EventTarget();

/** path`/v1/machines/${name}` escapes each value. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Leaves out what is null or empty, and repeats the name for an array. */
export function withQuery(url, query) {
  const pairs = Object.entries(query ?? {})
    .flatMap(([name, value]) => [value].flat().map((one) => [name, one]))
    .filter(([, value]) => value != null && value !== "");
  return pairs.length ? `${url}?${new URLSearchParams(pairs)}` : url;
}

/** As JSON.parse, but a number that a double would round keeps its digits, as raw JSON. */
export function parse(text) {
  if (!JSON.rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? JSON.rawJSON(source)
      : value,
  );
}

/** The Response, if it is a success. `json` is a value to send, and `body` text. */
export async function send(method, url, { query, json, body, headers, signal } = {}) {
  if (json !== undefined) {
    body = JSON.stringify(json);
    headers = { "Content-Type": "application/json", ...headers };
  }
  const response = await reach(fetch(withQuery(url, query), { method, body, headers, signal }));
  if (response.ok) return response;
  if (response.status === 401) gateway.dispatchEvent(new Event("unauthenticated"));
  throw new Problem(await problemIn(response));
}

/** The answer's JSON value, its text if it is not JSON, or null if it is empty. */
export async function request(method, url, options) {
  const response = await send(method, url, options);
  const text = await reach(response.text());
  if (!text) return null;
  return /[/+]json(;|$)/.test(response.headers.get("Content-Type")) ? parse(text) : text;
}

export const get = (url, query, options) => request("GET", url, { query, ...options });
export const post = (url, options) => request("POST", url, options);
export const put = (url, options) => request("PUT", url, options);
export const patch = (url, options) => request("PATCH", url, options);
export const remove = (url, options) => request("DELETE", url, options);

/** For an Idempotency-Key. `crypto.randomUUID` is missing on plain HTTP. */
export const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

async function reach(pending) {
  try {
    return await pending;
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Problem({
      status: 0,
      code: "unreachable",
      title: "The gateway does not answer",
      detail: "Check your connection, and the stack with `perdure status`.",
    });
  }
}

async function problemIn(response) {
  if (response.headers.get("Content-Type")?.startsWith("application/problem+json")) {
    return reach(response.json());
  }
  return {
    status: response.status,
    code: "unavailable",
    title: `The answer was HTTP ${response.status}`,
    detail: "It did not come from perdure. Check the proxy in front of the gateway.",
  };
}
