const HOUR = 3600 * 1000;
const SPANS = { "1h": HOUR, "1d": 24 * HOUR, "7d": 7 * 24 * HOUR, "30d": 30 * 24 * HOUR };

export const PERIODS = [
  ["", "All time"],
  ["1h", "The last hour"],
  ["1d", "The last day"],
  ["7d", "The last 7 days"],
  ["30d", "The last 30 days"],
];

/** When a period began, in RFC 3339. Anything else is taken to be such a time already. */
export const startOf = (period) =>
  Object.hasOwn(SPANS, period) ? new Date(Date.now() - SPANS[period]).toISOString() : period;
