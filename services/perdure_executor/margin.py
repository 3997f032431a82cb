"""Keeps what the gate has said of an agent's open calls, until a frame's margin has told of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from perdure_contracts.calls import Tool
from perdure_contracts.entries import End, Entry, Start, Via
from perdure_contracts.margins import Gloss, Judgement

_GLOSS_BYTES = 100


@dataclass(slots=True)
class _Call:
    tool: Tool
    via: Via
    untold: list[Judgement] = field(default_factory=list)
    cleared: int | None = None
    """The revision that let it through, if that was the last verdict on it."""


class Margin:
    def __init__(self) -> None:
        self._calls: dict[int, _Call] = {}

    def open(self, start: Start, tool: Tool) -> None:
        self._calls.setdefault(start.index, _Call(tool, start.via))

    def judged(self, start: int, judgement: Judgement) -> None:
        """A judgement that is not `cleared` goes with the `Judged` entry that was just added."""
        if (call := self._calls.get(start)) is None:
            return
        if judgement.stage == "call":
            if judgement.cleared is not None and judgement.cleared == call.cleared:
                return
            call.cleared = judgement.cleared
        call.untold.append(judgement)

    def weight(self, entry: Entry) -> int:
        """About how many bytes the entry's gloss will take."""
        if (call := self._call_of(entry)) is None:
            return 0
        weight = _GLOSS_BYTES + len(call.tool.name) + len(call.tool.server)
        for judgement in call.untold:
            weight += sum(map(len, judgement.labels))
        return weight

    def glosses(self, entries: Iterable[Entry]) -> list[bytes]:
        """For a frame that is about to be sent."""
        glosses = []
        for entry in entries:
            if call := self._call_of(entry):
                told = _told_with(entry, call.untold)
                judged, call.untold = call.untold[:told], call.untold[told:]
                gloss = Gloss(entry=entry.index, tool=call.tool, via=call.via, judged=judged)
                glosses.append(gloss.__pydantic_serializer__.to_json(gloss, exclude_defaults=True))
                if isinstance(entry, End):
                    del self._calls[entry.start]
        return glosses

    def _call_of(self, entry: Entry) -> _Call | None:
        if entry.kind == "start":
            return self._calls.get(entry.index)
        return self._calls.get(entry.start) if entry.kind in ("verdict", "end") else None


def _told_with(entry: Entry, untold: list[Judgement]) -> int:
    """How many of them belong with this entry, and not with a later one."""
    if entry.kind == "start":
        return int(bool(untold) and untold[0].cleared is not None)
    if entry.kind == "end":
        return len(untold)
    return next((n for n, each in enumerate(untold) if each.cleared is None), len(untold)) + 1
