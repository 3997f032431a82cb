// Who is signed in. The server checks every request: a role here only spares people a refusal.
import { gateway, get } from "./api.js";
import { store } from "./store.js";

const me = store(undefined);

/** `{name, role}`, null when nobody is signed in, or undefined until that is known. */
export const useMe = me.use;

export const useRole = (...roles) => roles.includes(useMe()?.role);

export async function refreshMe() {
  try {
    me.set(await get("/v1/me"));
  } catch (error) {
    if (error.status !== 401) throw error;
  }
}

gateway.addEventListener("unauthenticated", () => me.set(null));
