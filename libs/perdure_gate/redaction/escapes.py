"""A text with one layer of JSON's escapes undone, and the way back to the text as it stands."""

import functools
import json
import re
from bisect import bisect_right
from collections.abc import Iterator

from perdure_contracts import limits
from perdure_gate.redaction.finders import near
from perdure_gate.redaction.finds import WALL, Find

_UNIT = r"\\u[0-9a-fA-F]{4}"
_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = rf'\\["\\/bfnrt]|{_PAIR}|{_UNIT}'
_PAD = b"\xff"
_NEWLINE, _QUOTE = b"\n" + _PAD, b"\2" + _PAD
_LETTERS = rf"(?:[\\/bfrt]|\n\xff|{_PAIR[2:]}|{_UNIT[2:]})"
_OTHERS = rf"\\(?:\x02\xff|{_LETTERS}(?>\\{_LETTERS}){{0,64}}+)"
"""Its first byte stands alone, since `re` then skips to it fast."""
_CLEAR_OF_ESCAPES = r"[^\\]{6}"
_STRETCH_BYTES = 8192
_UNHIDDEN = bytes.maketrans(b'"\2', WALL + b'"')


def unescaped(data: bytes) -> bytes:
    """A quote that was not escaped ends or begins a string, and so becomes a wall."""
    # Each `replace` is a pass, which takes half the time if the length stays. So the two common
    # escapes are padded with a byte that UTF-8 lacks, and the rare ones are looked at one by one.
    data = data.replace(_PAD, b"\xfe").replace(b"\\n", _NEWLINE).replace(b'\\"', _QUOTE)
    if b"\\" in data:
        data = near(_OTHERS).sub(_meaning_of_run, data)
    return data.translate(_UNHIDDEN, _PAD)


class Unescaped:
    """Of the lines that have a backslash, since the others would read as they did."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._stretches: list[tuple[int, int]] = []
        self._offsets: list[int] = []
        """In `data`, of each stretch."""
        self._landmarks: dict[int, tuple[list[int], list[int]]] = {}
        self.differs = False
        parts: list[bytes] = []
        length = 0
        for start, end, after in _stretches(source):
            part = unescaped(source[start:end])
            self.differs |= len(part) != end - start
            self._stretches.append((start, end))
            self._offsets.append(length)
            parts += (part, after)
            length += len(part) + len(after)
        self.data = b"".join(parts)

    def lift(self, finds: list[Find]) -> list[Find]:
        """From offsets in `data` to offsets in the source."""
        return [
            Find(
                self._in_source(find.start),
                self._in_source(find.end),
                find.kind,
                find.value or self.data[find.start : find.end],
                find.depth + 1,
                find.quote.replace(b"\\", b"\\\\").replace(b'"', b'\\"'),
            )
            for find in finds
        ]

    def _in_source(self, offset: int) -> int:
        stretch = bisect_right(self._offsets, offset) - 1
        if stretch not in self._landmarks:
            self._landmarks[stretch] = self._ends_of_escapes(stretch)
        here, there = self._landmarks[stretch]
        last = bisect_right(here, offset) - 1
        return there[last] + offset - here[last]

    def _ends_of_escapes(self, stretch: int) -> tuple[list[int], list[int]]:
        """In `data`, and in the source."""
        start, end = self._stretches[stretch]
        here, there = [self._offsets[stretch]], [start]
        for escape in near(_ESCAPE).finditer(self._source, start, end):
            length = 1 if len(escape[0]) == 2 else len(_meaning(escape[0]))
            here.append(here[-1] + escape.start() - there[-1] + length)
            there.append(escape.end())
        return here, there


def _stretches(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Lines, each with a wall to put after it. A long one comes in parts, for a short way back."""
    end = 0
    while (at := data.find(b"\\", end)) >= 0:
        start, end = data.rfind(b"\n", end, at) + 1, data.find(b"\n", at)
        end = len(data) if end < 0 else end
        while end - start > _STRETCH_BYTES and (
            cut := near(_CLEAR_OF_ESCAPES).search(data, start + _STRETCH_BYTES, end)
        ):
            yield start, cut.end(), b""
            start = cut.end()
        yield start, end, WALL


def _meaning_of_run(run: re.Match[bytes]) -> bytes:
    return _meaning(run[0])


@functools.lru_cache(limits.REMEMBERED_ESCAPES)
def _meaning(escapes: bytes) -> bytes:
    """A backslash before a padded escape was itself escaped, and that one was none."""
    if escapes.endswith(_QUOTE):
        return b'\\"'
    written = escapes.replace(_NEWLINE, b"\\n").decode()
    text: str = json.loads(f'"{written}"')
    return text.encode(errors="surrogatepass").replace(b'"', b"\2")
