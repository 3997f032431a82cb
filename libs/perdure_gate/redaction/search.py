"""One search of one text, by every finder and through every layer of escapes."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from perdure_contracts import limits
from perdure_gate.redaction import (
    assignments,
    commands,
    fields,
    logins,
    personal,
    private_keys,
    providers,
)
from perdure_gate.redaction.escapes import Unescaped
from perdure_gate.redaction.finders import Finders, near
from perdure_gate.redaction.finds import COVER, SECRET, STRETCH, Find, covered, merged
from perdure_gate.redaction.framing import Place, framed

_AROUND_BYTES = 1024
_GAP_BYTES = 40
_GLUED = r"(?<!\\[nrt])(?<=[\w-])[\w-]"
_STILL_ESCAPED = r'(?<![^\s\0])(?=[^\s\0]*?\\["nrtu])(?:[^\n\0]*\\["nrtu])[^\s\0]*+'
"""From the word with a line's first escape to the word with its last. It cannot be searched."""


@functools.cache
def built_in() -> Finders:
    modules = (providers, private_keys, assignments, fields, commands, logins, personal)
    return Finders(finder for module in modules for finder in module.finders())


class Found(NamedTuple):
    finds: list[Find]
    """In no order, and they may overlap."""
    stretches: list[Find]


def _glued_to(data: bytes, finds: list[Find]) -> Iterator[Find]:
    """A find may be glued to another, which shows only once the first is out of the way."""
    seams = [at for find in finds for at in find[:2] if near(_GLUED).match(data, at)]
    if not seams:
        return
    rest = bytearray(data)
    for find, _ in merged(finds):
        rest[find.start : find.end] = COVER * (find.end - find.start)
    for block in sorted({seam // _AROUND_BYTES for seam in seams}):
        at = max(0, block - 1) * _AROUND_BYTES
        around = bytes(rest[at : (block + 2) * _AROUND_BYTES])
        yield from (
            find._replace(start=at + find.start, end=at + find.end)
            for find in built_in()(around)
            if COVER in around[max(0, find.start - _GAP_BYTES) : find.end + 1]
        )


class Search:
    def __init__(self, patterns: Mapping[str, str], secrets: Iterable[str]) -> None:
        self._own: list[Callable[[bytes], Iterable[Find]]] = []
        if (secrets := list(secrets)) or patterns:
            # Imported late, since a hook and a service's log have neither.
            from perdure_gate.redaction.workspace import KnownValues, OwnPatterns

            self._own += [OwnPatterns(patterns)] if patterns else []
            self._own += [KnownValues(secrets)] if secrets else []

    def __call__(self, data: bytes, place: Place | None = None, depth: int = 0) -> Found:
        """`place` is that of the first byte, if it is known."""
        data = covered(data)
        stretches: list[Find] = []
        if finds := built_in()(data):
            stretches += (each for each in finds if each.kind == STRETCH)
            finds = [each for each in finds if each.kind != STRETCH]
            finds += list(_glued_to(data, finds))
        for finder in self._own:
            finds += finder(data)
        if depth == limits.REDACTION_DEPTH:
            finds += (Find(*each.span(), SECRET) for each in near(_STILL_ESCAPED).finditer(data))
        elif b"\\" in data and (inner := Unescaped(data)).differs:
            below = self(inner.data, None, depth + 1)
            finds += inner.lift(below.finds)
            stretches += inner.lift(below.stretches)
        return Found(finds and framed(data, finds, place or Place.first(data)), stretches)
