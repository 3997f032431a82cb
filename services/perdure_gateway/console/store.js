import { useLayoutEffect, useState } from "./ui.js";

/** One value for the whole page. `use()` draws a component again when it is set. */
export function store(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    use() {
      const [, redraw] = useState();
      const drawn = value;
      useLayoutEffect(() => {
        const listener = () => redraw({});
        listeners.add(listener);
        if (drawn !== value) listener();
        return () => listeners.delete(listener);
      }, []);
      return value;
    },
  };
}
