"""RE2 as the rules and redaction both use it: many patterns, tried in one pass."""

from collections.abc import Sequence
from typing import Any

import re2


def re2_options(memory: int, *, utf8: bool = True) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.UTF8 if utf8 else re2.Options.Encoding.LATIN1
    options.max_mem = memory
    options.never_capture = True  # Groups that have a name still capture.
    options.log_errors = False  # It would print the pattern, which may be a secret or a caller's.
    return options


class Sieve:
    def __init__(self, patterns: Sequence[bytes], options: Any) -> None:
        self._count = len(patterns)
        self._set = re2.Set.SearchSet(options)
        # RE2 answers "none" when it runs out of memory too. A last pattern that always matches
        # tells the two apart.
        for pattern in (*patterns, rb"\z"):
            self._set.Add(pattern)
        try:
            self._set.Compile()
        except re2.error:
            self._set = None

    def matching(self, data: bytes) -> Sequence[int]:
        """The positions of the patterns that match somewhere, or of all if that cannot be told."""
        found: list[int] | None = self._set and self._set.Match(data)
        if not found:
            return range(self._count)
        found.remove(self._count)
        return found
