import { path, request } from "../../api.js";
import { useFollow } from "../../hooks.js";
import { useMemo, useState } from "../../ui.js";
import { startOf } from "../activity/periods.js";

const KEPT_CHANGES = 200;

/**
 * Runs the backtest that `order`, `{text, period}`, asks for, or none. Gives its latest `page`,
 * the first of its `changes`, and whether it `isDone`.
 */
export function useBacktest(order) {
  const run = useMemo(() => ({ page: null, changes: [], isDone: false }), [order]);
  const [, redraw] = useState();
  const error = useFollow(
    async (signal) => {
      if (!order) return false;
      const next = run.page
        ? request("GET", path`/v1/backtests/${run.page.cursor}`, { signal })
        : request("POST", "/v1/backtests", { body: order.text, query: { since: startOf(order.period) }, signal });
      // One whose replica has gone never answers again, so asking on would not help.
      const page = await next.catch((fault) => Promise.reject(final(fault)));
      const changes = [...run.changes, ...page.changes].slice(0, KEPT_CHANGES);
      redraw(Object.assign(run, { page, changes, isDone: !page.cursor }).page);
      return !run.isDone;
    },
    [run],
  );
  return { ...run, error, isRunning: Boolean(order) && !run.isDone && !error };
}

const final = ({ title, detail, message }) => ({ title, detail: detail ?? message });
