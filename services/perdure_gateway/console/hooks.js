// Loading, polling, following and acting. A hidden tab asks for nothing: a browser has only six
// connections to a host, for all of its tabs.
import { get, withQuery } from "./api.js";
import { useEffect, useMemo, useRef, useState } from "./ui.js";

const RETRY_SECONDS = 2;

/**
 * Calls `step(signal)` again and again while the page is visible, with `every` seconds between,
 * until it returns false or fails for good. Gives the last step's error, or null.
 */
export function useFollow(step, deps, { every = 0 } = {}) {
  const run = useMemo(() => ({}), deps);
  const [failure, setFailure] = useState(null);
  useEffect(() => {
    let current;
    let isOver = false;
    async function follow({ signal }) {
      while (!signal.aborted && !isOver) {
        let seconds = every;
        try {
          const goOn = await step(signal);
          if (signal.aborted) return;
          isOver = goOn === false;
          setFailure(null);
        } catch (error) {
          if (signal.aborted) return;
          isOver = !error.isPassing;
          seconds = Math.max(every, RETRY_SECONDS);
          setFailure({ run, error });
        }
        await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
      }
    }
    function restart() {
      current?.abort();
      if (!document.hidden) follow((current = new AbortController()));
    }
    follow((current = new AbortController()));
    document.addEventListener("visibilitychange", restart);
    return () => {
      document.removeEventListener("visibilitychange", restart);
      current.abort();
    };
  }, [run]);
  return failure?.run === run ? failure.error : null;
}

/**
 * `{data, error, loading, reload}` of `load(signal)`, run again every `every` seconds if that is
 * given, and when `version` changes. While new `deps` load there is no data, unless `keep` asks for
 * the old.
 */
export function useLoad(load, deps, { every = 0, keep = false, version } = {}) {
  const subject = useMemo(() => ({}), deps);
  const [loaded, setLoaded] = useState({});
  const [round, setRound] = useState(0);
  const error = useFollow(
    async (signal) => {
      const data = await load(signal);
      if (!signal.aborted) setLoaded({ subject, data });
      return every > 0;
    },
    [subject, round, every, version],
    { every },
  );
  const isCurrent = loaded.subject === subject;
  return {
    data: isCurrent || (keep && !error) ? loaded.data : undefined,
    error,
    loading: !isCurrent && !error,
    reload: () => setRound((round) => round + 1),
  };
}

/** `useLoad` for one GET. With no `url`, the data is null. */
export function useGet(url, query, options) {
  const load = (signal) => (url ? get(url, query, { signal }) : null);
  return useLoad(load, [url && withQuery(url, query)], options);
}

/** `{run, busy, error}`. `run(...)` calls `act(...)`, one at a time, and says whether it worked. */
export function useAction(act) {
  const [state, setState] = useState({ busy: false, error: null });
  const isRunning = useRef(false);
  async function run(...args) {
    if (isRunning.current) return false;
    isRunning.current = true;
    setState({ busy: true, error: null });
    let error = null;
    try {
      await act(...args);
    } catch (thrown) {
      error = thrown;
    }
    isRunning.current = false;
    setState({ busy: false, error });
    return !error;
  }
  return { ...state, run };
}
