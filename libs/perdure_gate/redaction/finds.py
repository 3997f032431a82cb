"""What was found and where, and the form of what takes its place."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from perdure_contracts import limits

KIND = rf"[a-z][a-z0-9_]{{0,{limits.REDACTION_KIND_CHARS - 1}}}"
TAG_DIGITS = 12
PLACEHOLDER = re.compile(rf"\[REDACTED:({KIND}):([0-9a-f]{{{TAG_DIGITS}}})\]")

PASSWORD, SECRET, STORED_SECRET = "password", "secret", "stored_secret"
VAGUE = (PASSWORD, SECRET)
"""Known only by what stands before them. They yield to a kind that is known by its own shape."""
STRETCH = ""
"""The kind of what is not replaced, but was read as one from far back. No window ends in it."""

WALL = b"\0"
"""Stands between texts that are searched together. No find crosses it."""
COVER = b"\3"
"""Stands for each byte of a placeholder during a search."""

_PLACEHOLDER = re.compile(PLACEHOLDER.pattern.encode())


class Find(NamedTuple):
    start: int
    end: int
    kind: str
    value: bytes = b""
    """What the placeholder is made from, if not the bytes as they stand."""
    depth: int = 0
    """How many layers of escapes were undone to find it."""
    quote: bytes = b""
    """Goes around the placeholder, where that takes the place of a JSON number."""


def covered(data: bytes) -> bytes:
    """Of the same length, with no placeholder left for a pattern to match."""
    if b"[REDACTED:" not in data:
        return data
    return _PLACEHOLDER.sub(lambda match: COVER * len(match[0]), data)


def merged(finds: Iterable[Find]) -> Iterator[tuple[Find, set[str]]]:
    """In order, one find for all that overlap, with the kinds that are in it."""
    group: list[Find] = []
    end = 0
    for find in sorted(finds):
        if group and find.start >= end:
            yield _union(group, end)
            group = []
        group.append(find)
        end = max(end, find.end)
    if group:
        yield _union(group, end)


def _union(group: list[Find], end: int) -> tuple[Find, set[str]]:
    if len(group) == 1:
        return group[0], {group[0].kind}
    best, start = max(group, key=_rank), group[0].start
    kinds = {find.kind for find in group if find.kind not in VAGUE} | {best.kind}
    if (best.start, best.end) != (start, end):
        return Find(start, end, best.kind), kinds
    quote = max(find.quote for find in group if (find.start, find.end) == (start, end))
    return best._replace(quote=quote), kinds


def _rank(find: Find) -> tuple[int, bool, bool, int]:
    # A stored token is named for its shape, as it is on a machine that knows no stored secret.
    return find.end - find.start, find.kind not in VAGUE, find.kind != STORED_SECRET, find.depth
