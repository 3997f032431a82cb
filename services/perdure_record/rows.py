"""What entries mean for the index. Lines go in and rows come out; there is no I/O here."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from perdure_contracts import limits

_WORD = re.compile(r"([a-z0-9]{1,24})[a-z0-9]*")
"""Other scripts are not indexed, since not all of them mark where a word begins."""
_BETWEEN_FIELDS = "\x01"
_BEFORE_BODY, _AFTER_BODY = len(b'{"body":'), b',"digest":"'
_UNSEARCHED = ("version", "at", "kind", "source", "redaction")
_RUN_ENTRIES = 250
_RUN_CHARS = 400_000
"""With one more entry's, a run's words stay under the 1 MB that a `tsvector` holds."""


class Row(NamedTuple):
    number: int
    at: int
    kind: str
    source: str
    machine: str | None
    session: str | None
    tool: str | None
    verdict: str | None
    outcome: str | None
    call_id: str | None
    hold: str | None
    about: list[int] | None
    words: str
    body: bytes


class Run(NamedTuple):
    first: int
    last: int
    earliest: int
    latest: int
    words: list[str]


def row_of(index: int, line: bytes) -> Row:
    body = line[_BEFORE_BODY : _end_of_body(line)]
    event = from_json(body, cache_strings="keys")
    get, texts = event.get, list[str]()
    _collect([value for name, value in event.items() if name not in _UNSEARCHED], texts)
    at, call, verdict = event["at"], get("call"), get("verdict")
    return Row(
        index,
        at if isinstance(at, int) else 0,
        event["kind"],
        get("source", "workspace"),
        column(get("machine")),
        column(get("session")),
        call and column(call["tool"]["name"]),
        verdict and verdict["action"],
        get("outcome"),
        column(get("call_id")),
        column(get("hold")),
        get("about"),
        fold(_BETWEEN_FIELDS.join(texts))[:_RUN_CHARS],
        body,
    )


def runs_of(rows: Sequence[Row]) -> Iterator[Run]:
    start = chars = 0
    for end, row in enumerate(rows, 1):
        chars += len(row.words)
        if end == len(rows) or end - start == _RUN_ENTRIES or chars >= _RUN_CHARS:
            run, times = rows[start:end], [each.at for each in rows[start:end]]
            words = words_in(
                " ".join({part for each in run for part in each.words.split(_BETWEEN_FIELDS)})
            )
            yield Run(run[0].number, row.number, min(times), max(times), list(set(words)))
            start, chars = end, 0


def column(text: str | None) -> str | None:
    """As much of a name as an index can hold. A search is cut in the same way."""
    return text[: limits.RECORD_NAME_CHARS].replace("\0", "\ufffd") if text else None


def fold(text: str) -> str:
    return text.casefold().replace("\0", "\ufffd")


def words_in(folded: str) -> list[str]:
    return _WORD.findall(folded)


def _end_of_body(line: bytes) -> int:
    """The members are in canonical order, and a source's begin with a brace, not a comma."""
    return line.rindex(_AFTER_BODY)


def _collect(values: Any, texts: list[str]) -> None:
    for value in values:
        kind = type(value)
        if kind is str:
            texts.append(value)
        elif kind is dict:
            _collect(value.values(), texts)
        elif kind is list:
            _collect(value, texts)
        elif kind is int or kind is float:
            texts.append(str(value))
