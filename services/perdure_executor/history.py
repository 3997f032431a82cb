"""Reading the entries that make up an agent, past its snapshots, reverts and fork."""

from collections.abc import AsyncIterator, Hashable

from pydantic import TypeAdapter, ValidationError

from perdure_bus.patience import Patience
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.entries import Entry, Fork
from perdure_contracts.frames import BrokenChain, Head, Lineage
from perdure_contracts.names import AgentId

ENTRIES = TypeAdapter(list[Entry])

_ENTRY_BYTES = limits.KIB
"""About what one takes in memory, without its texts."""


class JustRead:
    """Histories that have been loaded, kept for the replay that follows. The oldest goes first."""

    def __init__(self, limit_bytes: int = limits.JUST_READ_BYTES) -> None:
        self._room = limit_bytes
        self._entries: dict[Hashable, list[Entry]] = {}
        self._sizes: dict[Hashable, int] = {}

    def begin(self, reader: Hashable) -> None:
        self.take(reader)
        self._entries[reader], self._sizes[reader] = [], 0

    def add(self, reader: Hashable, entries: list[Entry]) -> None:
        if (kept := self._entries.get(reader)) is None:
            return
        kept += entries
        size = _ENTRY_BYTES * len(entries)
        for entry in entries:
            for value in entry.__dict__.values():
                if type(value) is str:
                    size += len(value)
        self._sizes[reader] += size
        self._room -= size
        while self._room < 0:
            self.take(next(iter(self._entries)))

    def take(self, reader: Hashable) -> list[Entry] | None:
        """All that was added since `begin`, or nothing."""
        self._room += self._sizes.pop(reader, 0)
        return self._entries.pop(reader, None)


async def read(
    storage: Storage, agent: AgentId, lineage: Lineage, until: int = 0
) -> AsyncIterator[tuple[Head, list[Entry]]]:
    """For each frame, the head after it and those of its entries that count."""
    async for head, entries in storage.logs.read(agent, lineage.start, until=until):
        if lineage.skips or entries[0].index <= lineage.base:
            entries = [entry for entry in entries if _counts(entry.index, lineage)]
        if entries and isinstance(fork := entries[0], Fork):
            entries[:1] = await unfold(storage, fork)
        yield head, entries


async def unfold(storage: Storage, fork: Fork) -> list[Entry]:
    """What a fork inherited, and then the fork itself."""
    text = await Patience()(storage.blobs.text, fork.inherited or "[]")
    try:
        inherited = ENTRIES.validate_json(text)
    except ValidationError:
        raise BrokenChain("the history that it was forked with cannot be read") from None
    return [*inherited, fork.model_copy(update={"inherited": None, "blobs": []})]


async def earlier(storage: Storage, agent: AgentId, lineage: Lineage) -> Lineage:
    """The same history, from the base before the snapshot that `lineage` begins with."""
    before = await storage.logs.lineage(agent, lineage.start.sequence)
    assert before
    return before.model_copy(update={"skips": before.skips + lineage.skips})


def _counts(index: int, lineage: Lineage) -> bool:
    return index >= lineage.base and not any(start <= index < end for start, end in lineage.skips)
