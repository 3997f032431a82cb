"""A text with one layer of JSON's escapes undone, and the way back to the text as it stands."""

import functools
import json
from bisect import bisect_right
from collections.abc import Iterator

from perdure_gate.redaction.finders import near
from perdure_gate.redaction.finds import WALL, Find

_UNIT = r"\\u[0-9a-fA-F]{4}"
_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = rf'\\["\\/bfnrt]|{_PAIR}|{_UNIT}'
_OTHER = rf"(?:\\[/bfrt]|{_PAIR}|{_UNIT})"
_OTHERS = rf"\\(?:[/bfrt]|{_PAIR[2:]}|{_UNIT[2:]}){_OTHER}{{0,64}}+"
"""Its first byte stands alone, since `re` then skips to it fast."""
_UNHIDDEN = bytes.maketrans(b'"\1\2', WALL + b'\\"')


def unescaped(data: bytes) -> bytes:
    """A quote that was not escaped ends or begins a string, and so becomes a wall."""
    # Escaped backslashes and quotes hide as \1 and \2 until the others are done.
    data = data.replace(b"\\\\", b"\1").replace(b'\\"', b"\2").replace(b"\\n", b"\n")
    return near(_OTHERS).sub(lambda run: _meaning(run[0]), data).translate(_UNHIDDEN)


class Unescaped:
    """Of the lines that have a backslash, since the others would read as they did."""

    def __init__(self, source: bytes) -> None:
        self._lines = list(_lines_with_backslash(source))
        self._joined = WALL.join([source[start:end] for start, end in self._lines])
        self.data = unescaped(self._joined)
        self.differs = len(self.data) != len(self._joined)

    def lift(self, finds: list[Find]) -> list[Find]:
        """From offsets in `data` to offsets in the source."""
        if not finds:
            return finds
        escapes, lines = _Shifts(), _Shifts()
        for escape in near(_ESCAPE).finditer(self._joined):
            shorter_by = 1 if len(escape[0]) == 2 else len(escape[0]) - len(_meaning(escape[0]))
            escapes.add(escape.end() - escapes.last - shorter_by, escapes.last + shorter_by)
        offset = 0
        for start, end in self._lines:
            lines.add(offset, start - offset)
            offset += end - start + len(WALL)
        return [
            Find(
                lines.undo(escapes.undo(find.start)),
                lines.undo(escapes.undo(find.end)),
                find.kind,
                find.value or self.data[find.start : find.end],
                find.depth + 1,
                find.quote.replace(b"\\", b"\\\\").replace(b'"', b'\\"'),
            )
            for find in finds
        ]


class _Shifts:
    """How much further on an offset was before parts of the text were taken out."""

    def __init__(self) -> None:
        self._from = [0]
        self._by = [0]
        self.last = 0

    def add(self, offset: int, shift: int) -> None:
        self._from.append(offset)
        self._by.append(shift)
        self.last = shift

    def undo(self, offset: int) -> int:
        return offset + self._by[bisect_right(self._from, offset) - 1]


def _lines_with_backslash(data: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (at := data.find(b"\\", end)) >= 0:
        start, end = data.rfind(b"\n", end, at) + 1, data.find(b"\n", at)
        end = len(data) if end < 0 else end
        yield start, end


@functools.lru_cache(maxsize=256)
def _meaning(escapes: bytes) -> bytes:
    text: str = json.loads(f'"{escapes.decode()}"')
    return text.encode(errors="surrogatepass").replace(b'"', b"\2")
