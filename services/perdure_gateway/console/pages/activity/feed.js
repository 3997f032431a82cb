// One screenful of the record. However large it is, and however fast it grows, no more is held.
import { get } from "../../api.js";
import { useFollow, useLoad } from "../../hooks.js";
import { useMemo, useState } from "../../ui.js";
import { startOf } from "./periods.js";

const ENTRIES = "/v1/record/entries";
const WAIT_SECONDS = 20;
const REDRAW_SECONDS = 0.4;
// A search that finds little comes in short pages. After so many, the reader says whether to go on.
const PAGES_AT_ONCE = 20;

/**
 * Up to `limit` entries below the index `before`, or else the newest, which `isLive` follows.
 * `older` is where the next page starts, if there is one. `isFilled` is false while it searches.
 */
export function useFeed(filters, { before, limit, isLive }) {
  const feed = useMemo(
    () => ({ entries: [], older: before, newest: null, pages: 0, isFilled: false }),
    [JSON.stringify(filters), before, limit],
  );
  const [, redraw] = useState();

  async function step(signal) {
    const read = (query) => get(ENTRIES, { ...filters, since: startOf(filters.since), limit, ...query }, { signal });
    if (!feed.isFilled) await fill(feed, read, limit);
    else if (isLive) await follow(feed, read, limit);
    else return false;
    redraw({});
    if (feed.isFilled) await new Promise((resolve) => setTimeout(resolve, REDRAW_SECONDS * 1000));
  }

  const error = useFollow(step, [feed, isLive]);
  return { ...feed, error };
}

/** `useGet` for a search, which reads on past short pages. With no `query`, the data is null. */
export function useSearch(query, options) {
  async function load(signal) {
    let page = await get(ENTRIES, query, { signal });
    const entries = [...page.entries];
    while (page.more && entries.length < query.limit) {
      page = await get(ENTRIES, { ...query, before: page.reached, limit: query.limit - entries.length }, { signal });
      entries.push(...page.entries);
    }
    return { ...page, entries };
  }
  return useLoad((signal) => (query ? load(signal) : null), [JSON.stringify(query)], options);
}

async function fill(feed, read, limit) {
  const page = await read({ before: feed.older, limit: limit - feed.entries.length });
  feed.entries = [...feed.entries, ...page.entries];
  feed.older = page.more ? page.reached : null;
  feed.newest ??= page.newest;
  feed.isBehind = !page.is_current;
  feed.isFilled = !page.more || feed.entries.length >= limit || ++feed.pages >= PAGES_AT_ONCE;
}

async function follow(feed, read, limit) {
  const page = await read({ after: feed.newest, wait: WAIT_SECONDS });
  if (page.more && page.entries.length) {
    // More has come than fits in a page. Rather than read it all, go straight to the newest.
    const fresh = { entries: [], older: null, newest: null, pages: 0 };
    await fill(fresh, read, limit);
    Object.assign(feed, fresh);
    return;
  }
  const entries = [...page.entries.reverse(), ...feed.entries];
  if (entries.length > limit) feed.older = entries[limit - 1].index;
  Object.assign(feed, { entries: entries.slice(0, limit), newest: page.reached, isBehind: false });
}
