"""What entries mean for the index. Lines go in and rows come out; there is no I/O here."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from perdure_contracts import limits
from perdure_record.words import BETWEEN_FIELDS, fold, terms_in

RUN_ENTRIES = 250
RUN_CHARS = 400_000
"""So that a run's terms stay under the 1 MB that a `tsvector` holds."""

_BEFORE_BODY, _AFTER_BODY = len(b'{"body":'), b',"digest":"'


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
    terms: str


Text = tuple[int, int, str]
"""An entry's index, its time and its words."""


def row_of(index: int, line: bytes) -> Row:
    body = line[_BEFORE_BODY : _end_of_body(line)]
    event = orjson.loads(body)
    at, kind, source = event.pop("at"), event.pop("kind"), event.pop("source", "workspace")
    event["version"] = event["redaction"] = None  # These five are not searched as text.
    get, texts = event.get, list[str]()
    _collect(event.values(), texts)
    call, verdict = get("call"), get("verdict")
    return Row(
        index,
        at if isinstance(at, int) else 0,
        kind,
        source,
        column(get("machine")),
        column(get("session")),
        call and column(call["tool"]["name"]),
        verdict and verdict["action"],
        get("outcome"),
        column(get("call_id")),
        column(get("hold")),
        get("about"),
        fold(BETWEEN_FIELDS.join(texts))[:RUN_CHARS],
        body,
    )


def runs_of(texts: Sequence[Text]) -> Iterator[Run]:
    start = chars = 0
    for end, (_, _, words) in enumerate(texts):
        if end - start == RUN_ENTRIES or chars + len(words) > RUN_CHARS:
            yield _run(texts[start:end])
            start, chars = end, 0
        chars += len(words)
    yield _run(texts[start:])


def _run(texts: Sequence[Text]) -> Run:
    indexes, times, words = zip(*texts, strict=True)
    return Run(indexes[0], indexes[-1], min(times), max(times), terms_in(words))


def column(text: str | None) -> str | None:
    """As much of a name as an index can hold. A search is cut in the same way."""
    return text[: limits.RECORD_NAME_CHARS].replace("\0", "\ufffd") if text else None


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
