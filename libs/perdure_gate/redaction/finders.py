"""Runs many patterns over a text for little more than the price of one."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import re2

from perdure_contracts import limits
from perdure_gate.redaction.finds import STRETCH, Find
from perdure_gate.sieve import Sieve, re2_options

Reader = Callable[[bytes, int, int], Iterable[Find]]
"""Given the text and where a pattern matched, says what is there. Its work must be bounded, or in
proportion to what it finds."""

_BLOCK_BYTES = 4 * limits.KIB
_BLOCK_END = r'[\n\0]|",|\\n'
"""Only the few words that announce a value are matched across one, unless a finder `is_long`."""
_BLANK = b" \t\r\n"
_SHORT_MATCH_BYTES = 40


@functools.cache
def near(pattern: str) -> re.Pattern[bytes]:
    """For a look at one place, which RE2 is slow to start on. Compiled when first needed."""
    return re.compile(pattern.encode())


def options(*, utf8: bool = False) -> Any:
    return re2_options(limits.PATTERN_BYTES, utf8=utf8)


def is_blank(data: bytes) -> bool:
    """So nearly that a name on one side of it could announce a value on the other."""
    return len(data.translate(None, _BLANK)) < limits.ANNOUNCEMENT_BYTES // 4


class Finder:
    def __init__(
        self, pattern: str, read: Reader, *, cue: str | None = None, is_long: bool = False
    ) -> None:
        """`cue` is a smaller pattern, which matches wherever `pattern` does."""
        self.cue = (cue or pattern).encode()
        self.pattern = pattern
        self.is_long = is_long
        """A match may span blocks, though not lines, so the whole of a cue's line is searched."""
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
            at = self._visit(data, start, end, finds)
            if 2 * (at - start) > limits.REDACTION_BEHIND_BYTES:
                finds.append(Find(start, at, STRETCH))
        return at

    def _visit(self, data: bytes, start: int, end: int, finds: list[Find]) -> int:
        if found := list(self._read(data, start, end)):
            finds += found
            return max(start + 1, found[-1].end)
        # A near miss may overlap the real thing, as a year before a card's number does.
        return start + 1 if end - start <= _SHORT_MATCH_BYTES else end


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
                finder, at = self.finders[index], reached.get(index, 0)
                if at < end:
                    first, until = _lines(data, at, start, end) if finder.is_long else (start, end)
                    reached[index] = max(until, finder.find(data, max(first, at), until, finds))
        return finds


def _lines(data: bytes, earliest: int, start: int, end: int) -> tuple[int, int]:
    return data.rfind(b"\n", earliest, start) + 1, data.find(b"\n", end - 1) + 1 or len(data)


def _blocks(data: bytes) -> Iterator[tuple[int, int]]:
    start = end = 0
    while boundary := near(_BLOCK_END).search(data, end + _BLOCK_BYTES):
        end = boundary.end()
        if not is_blank(data[end : end + limits.ANNOUNCEMENT_BYTES]):
            yield start, end
            start = end
    yield start, len(data)
