"""Finding where a log's last deleted agent ends, without reading the log."""

import contextlib
from typing import NamedTuple

from pydantic import ValidationError

from perdure_bus.storage import Storage
from perdure_contracts.entries import Claim, Delete, Entry, Kept, Snapshot
from perdure_contracts.frames import BrokenChain, Head
from perdure_contracts.names import AgentId

_FEW_FRAMES = 4


class Tombstone(NamedTuple):
    end: int
    """The index after its own."""
    start: Head
    """Where the log stood before its frame."""
    succeeded: bool
    """Whether a new agent has taken the name."""


async def last_tombstone(storage: Storage, agent: AgentId) -> Tombstone | None:
    lineage = await storage.logs.lineage(agent)
    while lineage and lineage.base:
        start, base = await _entry(storage, agent, lineage.start, lineage.base)
        if isinstance(base, Delete):
            return Tombstone(base.index + 1, start, succeeded=False)
        born = await _born(storage, base) if isinstance(base, Snapshot) else base.index
        if born is not None:
            return await _tombstone_before(storage, agent, born)
        if not start.length:
            break
        lineage = await storage.logs.lineage(agent, lineage.start.sequence)
    return None


async def _born(storage: Storage, snapshot: Snapshot) -> int | None:
    try:
        return Kept.model_validate_json(await storage.blobs.text(snapshot.kept)).born
    except (BrokenChain, ValidationError):
        return None  # An earlier snapshot says the same.


async def _tombstone_before(storage: Storage, agent: AgentId, born: int) -> Tombstone | None:
    # Only claims can lie between the two, and a log's first entry is always a claim.
    for index in range(born - 1, 0, -1):
        start, entry = await _entry(storage, agent, await storage.logs.seek(agent, index), index)
        if not isinstance(entry, Claim):
            is_tombstone = isinstance(entry, Delete)
            return Tombstone(index + 1, start, succeeded=True) if is_tombstone else None
    return None


async def _entry(storage: Storage, agent: AgentId, head: Head, index: int) -> tuple[Head, Entry]:
    """An entry that lies soon after `head`, and where the log stood before its frame."""
    if head.length <= index:
        async with contextlib.aclosing(storage.logs.read(agent, head, batch=_FEW_FRAMES)) as frames:
            async for after, entries in frames:
                if after.length > index:
                    if entries[0].index == head.length:
                        return head, entries[index - head.length]
                    break
                head = after
    raise BrokenChain(f"entry {index} is not where the log says")
