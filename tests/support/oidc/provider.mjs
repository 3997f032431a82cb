// The oidc-provider package, on loopback, with a page on which anyone says who they are.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const { modules, port, client } = JSON.parse(process.argv[2]);
const { default: Provider } = await import(createRequire(`${modules}/`).resolve("oidc-provider"));

const FORM = `<!doctype html><title>Provider</title><form method="post">
  <label>Email <input name="email"></label> <label>Groups <input name="groups"></label>
  <button>Continue</button> <button name="cancel" value="1">Cancel</button></form>`;

const accounts = new Map();
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(`http://localhost:${port}`, {
  clients: [client],
  claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["groups"] },
  cookies: { keys: [randomUUID()] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...accounts.get(id) }) }),
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
  const form = new URLSearchParams(await text(request));
  if (form.has("cancel")) {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const accountId = randomUUID();
  accounts.set(accountId, {
    email: form.get("email"),
    email_verified: !form.has("unverified"),
    groups: form.get("groups")?.split(" "),
  });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const outcome = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, outcome);
}

const protocol = provider.callback();
createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? interact : protocol)(request, response),
).listen(port, "127.0.0.1", () => console.log("ready"));
