// The text being edited. It lasts as long as the tab, and the server checks it as it is typed.
import { post } from "../../api.js";
import { useLoad } from "../../hooks.js";
import { useState } from "../../ui.js";
import { faultsIn } from "./file.js";

const KEY = "rules-draft";
const TYPING_SECONDS = 0.35;

/** `base` is the revision that the text began from. With no draft, it is the one `inForce`. */
export function useDraft(inForce) {
  const [draft, setDraft] = useState(stored);
  function keep(next) {
    setDraft(next);
    store(next);
  }
  const { text, base } = draft ?? { text: textOf(inForce), base: inForce.revision };
  return {
    text,
    base,
    isEdited: draft !== null,
    edit: (next) => keep(next === textOf(inForce) ? null : { text: next, base }),
    rebase: () => keep({ text, base: inForce.revision }),
    discard: () => keep(null),
  };
}

/** As a textarea holds it. */
export const textOf = (revision) => revision.text.replace(/\r\n?/g, "\n");

/** A `useLoad` of `{faults, changes}`. While it is `loading`, the data is of the text before. */
export function useCheck({ text, isEdited }, revision) {
  async function check(signal) {
    if (!isEdited) return { faults: [], changes: null };
    await new Promise((resolve) => setTimeout(resolve, TYPING_SECONDS * 1000));
    try {
      return { faults: [], changes: await post("/v1/rules/diff", { body: text, signal }) };
    } catch (error) {
      if (![413, 422].includes(error.status)) throw error;
      return { faults: faultsIn(error.detail, text), changes: null };
    }
  }
  return useLoad(check, [text, isEdited, revision], { keep: true });
}

function stored() {
  try {
    const draft = JSON.parse(sessionStorage.getItem(KEY));
    return typeof draft?.text === "string" ? draft : null;
  } catch {
    return null;
  }
}

function store(draft) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify(draft));
  } catch {
    // Where storage is refused or full, the draft lasts as long as the page.
  }
}
