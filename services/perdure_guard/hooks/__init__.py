"""From a hook's payload to its answer: `reading` it, `answering` it, and the `fallback`."""
