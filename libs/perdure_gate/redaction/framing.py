"""Cuts finds so that replacing them breaks no character, escape, placeholder or JSON.

Nothing is parsed, since JSON may be one line of a log or one window of a stream. A string cannot
span lines, so the quotes since the start of a line say whether a place is inside one.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from perdure_gate.redaction.finders import near
from perdure_gate.redaction.finds import COVER, WALL, Find

# With NaN and Infinity, which Python writes.
_SCALAR = r"(?:-?\d++(?:\.\d++)?(?:[eE][+-]?\d++)?|true|false|null|NaN|-?Infinity)"
_IN_SCALAR = b"0123456789+-.eEtrufalsnNIiy"
_OPENING = rf'(?:\xef\xbb\xbf)?\s{{0,200}}+(?:\{{\s*+["}}]|\[\s*+(?:["{{\[\]]|{_SCALAR}\s*+[,\]]))'
_VALUE = rf"{_SCALAR}(?=\s*+(?:[,\]}}\0]|\Z))"
_STRUCTURE = b' \t\r\n,:[]{}"\0'
_TOKEN = r'[^ \t\r\n,:\[\]{}"\0]++'
_QUOTE = r'(?<!\\)\\*+"'
_REST_OF_ESCAPE = r'\\*+(?:u[0-9a-fA-F]{4}|["/bfnrt])?'
_OPEN_UNIT = r"\\u[0-9a-fA-F]{0,3}\Z"
_LONGEST_NUMBER = 400


class Place(NamedTuple):
    """What is known of an offset from the text before it."""

    in_json_text: bool
    in_json_line: bool = False
    in_string: bool = False

    @classmethod
    def first(cls, data: bytes, at: int = 0) -> Self:
        return cls(bool(near(_OPENING).match(data, at)))

    def moved(self, data: bytes, start: int, end: int) -> "Place":
        """From `start`, where this is, to `end`. Neither may be inside an escape."""
        place = self
        if (wall := data.rfind(WALL, start, end)) >= 0:
            start = wall + 1
            place = Place.first(data, start)
        if (newline := data.rfind(b"\n", start, end)) >= 0:
            start = newline + 1
            place = Place(place.in_json_text, Place.first(data, start).in_json_text)
        passed = data[start:end].replace(b"\\\\", b"")
        is_odd = (passed.count(b'"') - passed.count(b'\\"')) % 2 == 1
        return Place(place.in_json_text, place.in_json_line, place.in_string != is_odd)


def framed(data: bytes, finds: Iterable[Find], place: Place) -> list[Find]:
    """`place` is that of the first byte."""
    parts = (_whole_units(data, part) for find in finds for part in _uncovered(data, find))
    result: list[Find] = []
    at = 0
    for find in sorted(part for part in parts if part.start < part.end):
        place, at = place.moved(data, at, find.start), find.start
        is_json = place.in_json_text or place.in_json_line
        if not (is_json or place.in_string or _follows_key(data, find.start)):
            result.append(find)
            continue
        for part, in_string in _between_quotes(data, find, place.in_string):
            scalars = None if in_string else _scalars(data, part)
            result += [part] if scalars is None else scalars
    return result


def _uncovered(data: bytes, find: Find) -> Iterator[Find]:
    inside = data[find.start : find.end]
    if WALL not in inside and COVER not in inside:
        yield find
        return
    for part in near(r"[^\0\x03]+").finditer(data, find.start, find.end):
        yield from _part(data, find, *part.span())


def _part(data: bytes, find: Find, start: int, end: int) -> Iterator[Find]:
    """Punctuation alone is what joined the parts."""
    if near(r"[0-9A-Za-z\x80-\xff]").search(data, start, end):
        yield Find(start, end, find.kind, depth=find.depth)


def _whole_units(data: bytes, find: Find) -> Find:
    start, end = find.start, find.end
    if not (find.depth or _is_whole_string(data, find)):
        start, end = _outside_escapes(data, start, end)
    while start > max(0, find.start - 3) and _is_inside_character(data, start):
        start -= 1
    while end < find.end + 3 and _is_inside_character(data, end):
        end += 1
    return find if (start, end) == (find.start, find.end) else Find(start, end, find.kind)


def _outside_escapes(data: bytes, start: int, end: int) -> tuple[int, int]:
    """Whatever the number of backslashes, since JSON may be inside JSON."""
    if unit := near(_OPEN_UNIT).search(data, max(0, start - 5), start):
        start = unit.start() + 1
    if data[start - 1 : start] == b"\\" and (rest := near(_REST_OF_ESCAPE).match(data, start)):
        start = rest.end()
    if unit := near(_OPEN_UNIT).search(data, max(start, end - 5), end):
        end = unit.start()
    if near(r'["\\/bfnrtu]').match(data, end):
        end = start + len(data[start:end].rstrip(b"\\"))
    return start, end


def _is_inside_character(data: bytes, at: int) -> bool:
    return 0 < at < len(data) and 0x80 <= data[at] < 0xC0 and data[at - 1] >= 0x80


def _is_whole_string(data: bytes, find: Find) -> bool:
    if data[find.start - 1 : find.start] != b'"' or data[find.end : find.end + 1] != b'"':
        return False
    return bool(near(r'(?>[^"\\]++|\\.)*+').fullmatch(data, find.start, find.end))


def _follows_key(data: bytes, at: int) -> bool:
    return data[max(0, at - 3) : at].rstrip(b" ").endswith(b'":')


def _between_quotes(data: bytes, find: Find, in_string: bool) -> Iterator[tuple[Find, bool]]:
    if find.depth or data.find(b'"', find.start, find.end) < 0 or _is_whole_string(data, find):
        yield find, in_string
        return
    start = find.start
    for quote in near(_QUOTE).finditer(data, find.start, find.end):
        yield from ((part, in_string) for part in _part(data, find, start, quote.start()))
        start, in_string = quote.end(), in_string != (len(quote[0]) % 2 == 1)
    yield from ((part, in_string) for part in _part(data, find, start, find.end))


def _scalars(data: bytes, find: Find) -> list[Find] | None:
    """The whole JSON values that a find outside strings touches, or nothing if it is no JSON."""
    start = find.start
    while start and data[start] not in _STRUCTURE and data[start - 1] in _IN_SCALAR:
        start -= 1
        if find.start - start > _LONGEST_NUMBER:
            return None
    scalars = []
    for token in near(_TOKEN).finditer(data, start, find.end):
        value = near(_VALUE).match(data, token.start())
        if not value or _last_before(data, token.start()) not in b"[,:":
            return None
        same = value.span() == (find.start, find.end)
        scalars.append(Find(*value.span(), find.kind, find.value if same else b"", quote=b'"'))
    return scalars


def _last_before(data: bytes, at: int) -> bytes:
    """Other than white space. It is empty at the start of the text."""
    while at and data[at - 1] in b" \t\r\n":
        at -= 1
    return data[at - 1 : at] if at else b""
