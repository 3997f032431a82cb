// Which of a site's requests carry a prompt, and where in their bodies it stands.
//
// `open(body)` gives `slots`, each an object and the key of a text in it, and `close()`, which
// makes the body again. It throws if the body is not as expected.

const perdureRouteFor = (() => {
  const json = (slotsOf) => (body) => {
    const value = JSON.parse(body);
    return { slots: slotsOf(value), close: () => JSON.stringify(value) };
  };

  const chatgpt = json(({ messages = [] }) =>
    messages.flatMap(({ content: { parts } }) => parts.map((_, at) => [parts, at])),
  );

  const claude = json((value) => [
    [value, "prompt"],
    ...(value.attachments ?? []).map((pasted) => [pasted, "extracted_content"]),
  ]);

  // JSON in a string, in JSON, in a form.
  function gemini(body) {
    const form = new URLSearchParams(body);
    const outer = JSON.parse(form.get("f.req"));
    const inner = JSON.parse(outer[1]);
    function close() {
      outer[1] = JSON.stringify(inner);
      form.set("f.req", JSON.stringify(outer));
      return form.toString();
    }
    return { slots: [[inner[0], 0]], close };
  }

  // What is still being typed is not for the record, so it is left out and not judged.
  const withoutDraft = json((value) => {
    delete value.partial_query;
    return [];
  });

  const routes = {
    "chatgpt.com": [
      { path: /^\/backend-(api|anon)\/(f\/)?conversation$/, open: chatgpt },
      { path: /\/conversation\/prepare$/, open: withoutDraft, isDraft: true },
    ],
    "claude.ai": [
      { path: /\/chat_conversations\/[^/]+\/(retry_)?completion$/, open: claude },
      {
        path: /\/chat_conversations\/[^/]+\/title$/,
        open: json((value) => [[value, "message_content"]]),
        isEcho: true,
      },
    ],
    "gemini.google.com": [{ path: /\/StreamGenerate$/, open: gemini, isForm: true }],
  };

  return (method, address) => {
    if (String(method).toUpperCase() !== "POST" || !URL.canParse(address, location.href)) return;
    const url = new URL(address, location.href);
    return routes[url.hostname]?.find(({ path }) => path.test(url.pathname));
  };
})();
