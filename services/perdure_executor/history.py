"""Reading the entries that make up an agent, past its snapshots, reverts and fork."""

from collections.abc import AsyncIterator

from pydantic import TypeAdapter, ValidationError

from perdure_bus.patience import Patience
from perdure_bus.storage import Storage
from perdure_contracts.entries import Entry, Fork
from perdure_contracts.frames import BrokenChain, Head, Lineage
from perdure_contracts.names import AgentId

ENTRIES = TypeAdapter(list[Entry])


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
