"""From events to the bodies that are signed: patterns always, and names when there is time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from perdure_bus.models import NameFinder
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.record import Event
from perdure_gate.events import Body, child, note_change, redacted_body
from perdure_gate.redaction import Redactor, Span
from perdure_ledger.canonical import canonical_body

log = logging.getLogger(__name__)

# Not the names of sessions and tools: those must be the same in every entry, to be searched for.
_PROSE = (
    ("text",),
    ("call", "args"),
    ("call", "result", "text"),
    ("error", "message"),
    ("error", "traceback"),
    ("ruling", "note"),
    ("details",),
)
_WORDLESS = ("deployment", "settings", "token", "person", "secret", "key")
_WHOSE = ("source", "client", "machine", "session", "call_id")

_Place = tuple[Any, Any, str]
"""A container, the key of a text in it, and that text's pointer."""


class Cleaner:
    def __init__(self, redactor: Callable[[], Awaitable[Redactor]], names: NameFinder) -> None:
        self.redactor = redactor
        self._names = names

    async def bodies(self, events: Sequence[Body], *, hurry: bool = False) -> list[Body]:
        """One for each `Event.body`. An alert stands in for one that cannot be made fit."""
        redactor = await self.redactor()
        # Scanning 64 MiB takes a second, in which probes and searches must be answered.
        bodies = await asyncio.to_thread(lambda: [_cleaned(each, redactor) for each in events])
        if not (hurry or self._names.is_resting):
            await self._take_names_out(bodies, redactor)
        return bodies

    async def _take_names_out(self, bodies: list[Body], redactor: Redactor) -> None:
        places = [list(_prose(body)) for body in bodies]
        found = await self._names.find(held[key] for each in places for held, key, _ in each)
        if not found:
            return
        for body, texts in zip(bodies, places, strict=True):
            if texts and all(held[key] in found for held, key, _ in texts):
                body.setdefault("redaction", {})["names"] = True
            for held, key, pointer in texts:
                if names := found.get(held[key]):
                    held[key], kinds = redactor.replace(held[key], [Span(*n) for n in names])
                    if kinds:
                        note_change(body, pointer, kinds)


def _cleaned(event: Body, redactor: Redactor) -> Body:
    try:
        return redacted_body(event, redactor)
    except Exception as error:  # noqa: BLE001 - no one event may hold the record up
        return stand_in(event["kind"], f"redacting it met a {type(error).__name__}")


def fit(body: Body) -> Body:
    """`body`, if the log can hold it, and a reply its line with every character escaped."""
    try:
        if len(canonical_body(body)[1]) <= limits.RECORD_EVENT_BYTES:
            return body
        why = "it is too large, even when cut"
    except (TypeError, ValueError):
        why = "it is not JSON"
    return stand_in(body["kind"], why) | {name: body[name] for name in _WHOSE if name in body}


def stand_in(kind: str, why: str) -> Body:
    text = f"An event of the kind {kind} is not recorded: {why}."
    log.error("%s", text)
    return Event(kind="alert", action="unreadable", severity="critical", at=now(), text=text).body()


def _prose(body: Body) -> Iterator[_Place]:
    for *parents, last in (("text",),) if body["kind"] in _WORDLESS else _PROSE:
        held = body
        for name in parents:
            held = held.get(name, {})
        if last in held:
            yield from _texts(held, last, "/".join(("", *parents, last)), limits.RECORD_DEPTH)


def _texts(held: Any, key: Any, pointer: str, depth: int) -> Iterator[_Place]:
    value = held[key]
    if isinstance(value, str):
        if value:
            yield held, key, pointer
    elif depth and isinstance(value, dict | list):
        # A copy, since the event's own may be needed again as it was.
        held[key] = value = value.copy()
        for name in value if isinstance(value, dict) else range(len(value)):
            yield from _texts(value, name, child(pointer, name), depth - 1)
