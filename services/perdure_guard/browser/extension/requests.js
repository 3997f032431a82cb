// Runs in the page, before its own scripts. It holds a request that carries a prompt until the
// relay has the guard's answer.

(() => {
  const isText = ([holder, key]) => typeof holder[key] === "string";
  const blocked = () => new TypeError("perdure's guard has stopped this prompt.");
  let last = null;

  /** The texts to send, or null. */
  function ask(texts) {
    const id = crypto.randomUUID();
    return new Promise((resolve) => {
      const answered = ({ detail }) => resolve(JSON.parse(detail));
      document.addEventListener(`perdure-${id}`, answered, { once: true });
      const detail = JSON.stringify({ id, texts });
      document.dispatchEvent(new CustomEvent("perdure-prompt", { detail }));
    });
  }

  /** Where a site has changed its format, all of the body is judged, so that rules still hold. */
  function opened(route, body) {
    try {
      const { slots, close } = route.open(body);
      if (route.isDraft || slots.some(isText)) return { slots: slots.filter(isText), close };
    } catch {
      // It is not as expected.
    }
    const fields = route.isForm ? [...new URLSearchParams(body)] : [["", body]];
    const close = () => (route.isForm ? new URLSearchParams(fields).toString() : fields[0][1]);
    return { slots: fields.map((field) => [field, 1]), close };
  }

  /** The body to send, or null. */
  async function judged(route, body) {
    const { slots, close } = opened(route, body);
    const texts = slots.map(([holder, key]) => holder[key]);
    if (!texts.length) return close();
    // A prompt and its echo, such as the request for a chat's title, come in either order.
    const isSame = texts.length === 1 && last?.typed === texts[0];
    if (isSame && (route.isEcho || last.isEcho)) last.isEcho = false;
    else last = { typed: texts[0], answer: ask(texts), isEcho: route.isEcho };
    const allowed = await last.answer;
    if (!allowed) return null;
    if (texts.every((text, at) => text === allowed[at])) return body;
    slots.forEach(([holder, key], at) => (holder[key] = allowed[at]));
    return close();
  }

  const { fetch } = window;
  window.fetch = async function (input, init) {
    const isRequest = input instanceof Request;
    const method = init?.method ?? (isRequest ? input.method : "GET");
    const route = perdureRouteFor(method, isRequest ? input.url : input);
    if (!route) return fetch(input, init);
    const request = new Request(input, init);
    const body = await request.clone().text();
    const allowed = await judged(route, body);
    if (allowed === null) throw blocked();
    return fetch(allowed === body ? request : new Request(request, { body: allowed }));
  };

  const { open, send, abort } = XMLHttpRequest.prototype;
  const waiting = new WeakMap();

  XMLHttpRequest.prototype.open = function (method, address, ...rest) {
    const route = perdureRouteFor(method, address);
    waiting.set(this, route && { route, isSync: rest.length > 0 && !rest[0] });
    return open.call(this, method, address, ...rest);
  };

  XMLHttpRequest.prototype.abort = function () {
    waiting.delete(this);
    return abort.call(this);
  };

  XMLHttpRequest.prototype.send = function (given) {
    const held = waiting.get(this);
    if (!held) return send.call(this, given);
    if (held.isSync) throw blocked(); // It cannot wait for the guard.
    new Response(given).text().then(async (body) => {
      const allowed = await judged(held.route, body);
      if (waiting.get(this) !== held) return;
      // A request that can only fail gives the page the events that it waits for.
      if (allowed === null) open.call(this, "POST", "blob:perdure");
      send.call(this, allowed === body ? given : allowed);
    });
  };
})();
