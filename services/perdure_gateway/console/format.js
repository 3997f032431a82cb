// Numbers and times as people read them.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const number = (value) => WHOLE.format(value);

/** 12.3K */
export const compact = (value) => SHORT.format(value);

/** "1 call", "2 calls" */
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

const figure = (value) => (value < 10 ? +value.toFixed(1) : Math.round(value));

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${figure(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${figure(seconds * 1000)} ms`;
  if (seconds < 90) return `${figure(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${figure(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** "3 min ago", "in 2 h" */
export function relative(at, now = Date.now()) {
  const seconds = Math.round((now - new Date(at)) / 1000);
  if (Math.abs(seconds) < 5) return "just now";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

const two = (value) => String(value).padStart(2, "0");

/** 14:03:09, in the browser's zone, and with `exact` to the millisecond. */
export function clock(at, exact = false) {
  const time = new Date(at);
  const text = [time.getHours(), time.getMinutes(), time.getSeconds()].map(two).join(":");
  return exact ? `${text}.${String(time.getMilliseconds()).padStart(3, "0")}` : text;
}

/** 2030-01-31, in the browser's zone. */
export function day(at) {
  const time = new Date(at);
  return [time.getFullYear(), time.getMonth() + 1, time.getDate()].map(two).join("-");
}
