// Who is signed in. The server checks every request: this only spares people a refusal.
import { gateway, get } from "./api.js";
import { store } from "./store.js";

const me = store(undefined);

/** `{name, role, permissions}`, null when nobody is signed in, or undefined until that is known. */
export const useMe = me.use;

export const useMay = (permission) => useMe()?.permissions.includes(permission) ?? false;

export async function refreshMe() {
  try {
    me.set(await get("/v1/me"));
  } catch (error) {
    if (error.status !== 401) throw error;
  }
}

gateway.addEventListener("unauthenticated", () => me.set(null));
