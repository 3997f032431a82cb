// The extension's one link to the guard. Only its own scripts can send it a message.

const HOST = "perdure.guard";
const CLIENTS = {
  "https://chatgpt.com": "chatgpt",
  "https://claude.ai": "claude-ai",
  "https://gemini.google.com": "gemini-web",
};
const PATIENCE_MS = 45_000; // As for a hook: the reviewer agent may hold a prompt for 35 s.
const IDLE_MS = 600_000;

const waiting = new Map();
let port = null;
let idle = null;
let lastId = 0;

// A session is a site, until the browser is closed.
const session = chrome.storage.session.get("id").then(async ({ id = crypto.randomUUID() }) => {
  await chrome.storage.session.set({ id });
  return id;
});

function connect() {
  port = chrome.runtime.connectNative(HOST);
  port.onMessage.addListener(({ id, piece, more }) => {
    const request = waiting.get(id);
    request?.pieces.push(piece);
    if (request && !more) request.settle(JSON.parse(request.pieces.join("")));
  });
  port.onDisconnect.addListener(() => hangUp(chrome.runtime.lastError?.message));
}

function hangUp(why = "") {
  port?.disconnect();
  port = null;
  const reason = `The guard does not answer. ${why}`.trim();
  for (const { settle } of waiting.values()) settle({ outcome: "unchecked", reason });
}

function askGuard(prompt) {
  if (!port) connect();
  clearTimeout(idle);
  idle = setTimeout(hangUp, IDLE_MS);
  return new Promise((resolve) => {
    const id = ++lastId;
    const late = setTimeout(hangUp, PATIENCE_MS);
    function settle(answer) {
      clearTimeout(late);
      waiting.delete(id);
      resolve(answer);
    }
    waiting.set(id, { pieces: [], settle });
    try {
      port.postMessage({ id, prompt });
    } catch (error) {
      settle({ outcome: "refuse", reason: `It could not be given to the guard. ${error.message}` });
    }
  });
}

/** With the failure mode that the guard last gave, for when it cannot be asked. */
async function answer(texts, origin) {
  const prompt = texts && {
    client: CLIENTS[origin],
    session: await session,
    texts: texts.map((text) => text.toWellFormed()),
  };
  const given = await askGuard(prompt);
  if (!("failsClosed" in given)) {
    return { ...given, ...(await chrome.storage.local.get({ failsClosed: false })) };
  }
  await chrome.storage.local.set({ failsClosed: given.failsClosed });
  return given;
}

chrome.runtime.onMessage.addListener(({ texts }, { origin }, reply) => {
  answer(texts, origin).then(reply);
  return true;
});
