"""Runs many patterns over a text for little more than the price of one."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import re2

from perdure_contracts import limits
from perdure_gate.redaction.finds import Find
from perdure_gate.sieve import Sieve, re2_options

Reader = Callable[[bytes, int, int], Iterable[Find]]
"""Given the text and where a pattern matched, says what is there. Its work must be bounded, or in
proportion to what it finds."""

_BLOCK_BYTES = 4 * limits.KIB
_BLOCK_END = r'[\n\0]|",|\\n'
"""No value is matched across one of these, though the words that announce a value may be."""
_SHORT_MATCH_BYTES = 40


@functools.cache
def near(pattern: str) -> re.Pattern[bytes]:
    """For a look at one place, which RE2 is slow to start on. Compiled when first needed."""
    return re.compile(pattern.encode())


def options(*, utf8: bool = False) -> Any:
    return re2_options(limits.PATTERN_BYTES, utf8=utf8)


class Finder:
    def __init__(self, pattern: str, read: Reader, *, cue: str | None = None) -> None:
        """`cue` is a smaller pattern, which matches wherever `pattern` does."""
        self.cue = (cue or pattern).encode()
        self.pattern = pattern
        self._read = read

    @functools.cached_property
    def _search(self) -> Any:
        return re2.compile(self.pattern.encode(), options()).search

    def find(self, data: bytes, at: int, until: int, finds: list[Find]) -> int:
        """Add what begins between the two offsets. Returns where to go on."""
        while at < until and (match := self._search(data, at, until + limits.ANNOUNCEMENT_BYTES)):
            start, end = match.span()
            if start >= until:
                break
            if found := list(self._read(data, start, end)):
                finds += found
                at = max(start + 1, found[-1].end)
            else:
                # A near miss may overlap the real thing, as a year before a card's number does.
                at = start + 1 if end - start <= _SHORT_MATCH_BYTES else end
        return at


class Finders:
    """Each finder runs only on the blocks of a text that hold its cue."""

    def __init__(self, finders: Iterable[Finder]) -> None:
        self.finders = tuple(finders)
        self._sieve = Sieve([finder.cue for finder in self.finders], options())

    def __call__(self, data: bytes) -> list[Find]:
        finds: list[Find] = []
        if len(data) <= _BLOCK_BYTES:
            for index in self._sieve.matching(data):
                self.finders[index].find(data, 0, len(data), finds)
            return finds
        # All are sifted first, while the sieve's tables are in the processor's cache.
        sifted = [
            (start, end, cues)
            for start, end in _blocks(data)
            if (cues := self._sieve.matching(data[start : end + limits.ANNOUNCEMENT_BYTES]))
        ]
        reached: dict[int, int] = {}
        for start, end, cues in sifted:
            for index in cues:
                at = max(start, reached.get(index, 0))
                reached[index] = self.finders[index].find(data, at, end, finds)
        return finds


def _blocks(data: bytes) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(data):
        boundary = near(_BLOCK_END).search(data, start + _BLOCK_BYTES)
        end = boundary.end() if boundary else len(data)
        yield start, end
        start = end
