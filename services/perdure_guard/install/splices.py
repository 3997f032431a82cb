"""The way back from a file that we have edited to its old bytes.

A copy would be simpler, but settings hold keys, and a copy would outlive them.
"""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator

Splice = tuple[int, int, bytes]
"""From where to where, and what belongs there."""

_WORD = re.compile(rb"""[^\s"',\[\]{}]+|.""", re.DOTALL)


def between(new: bytes, old: bytes) -> list[Splice]:
    """By lines and then by words, since a whole file may be one line."""
    return [
        (at + start, at + end, words)
        for at, until, lines in _differences(new.splitlines(True), old.splitlines(True))
        for start, end, words in _differences(_WORD.findall(new[at:until]), _WORD.findall(lines))
    ]


def apply(splices: Iterable[Splice], new: bytes) -> bytes:
    pieces: list[bytes] = []
    kept_from = 0
    for start, end, old in splices:
        pieces += new[kept_from:start], old
        kept_from = end
    return b"".join([*pieces, new[kept_from:]])


def _differences(new: list[bytes], old: list[bytes]) -> Iterator[Splice]:
    offsets = [0, *itertools.accumulate(map(len, new))]
    for how, start, end, first, last in difflib.SequenceMatcher(None, new, old).get_opcodes():
        if how != "equal":
            yield offsets[start], offsets[end], b"".join(old[first:last])
