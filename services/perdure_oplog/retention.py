"""Which of a log's frames may leave its stream. Every condition for that is here.

Both rules keep a log's newest frame, so the next append's compare-and-set still holds. Neither
waits for the shard's checkpoint: a new owner needs only each subject's newest frame. Both wait
for the record, which reads each frame once.
"""

from typing import NamedTuple

from perdure_bus.logstore import head_before
from perdure_bus.storage import Storage
from perdure_contracts.frames import BrokenChain, Head
from perdure_contracts.names import AgentId
from perdure_oplog.tombstones import Tombstone, last_tombstone


class Retention(NamedTuple):
    trim_to: Head
    """The frames up to here may go once they are archived."""
    tombstone: Tombstone | None
    """The frames before its own may go for good."""


async def retention_of(storage: Storage, agent: AgentId) -> Retention:
    # In this order, so that no tombstone can lie unseen among the frames that are to be archived.
    trim_to = await _behind_two_bases(storage, agent)
    return Retention(trim_to, await last_tombstone(storage, agent))


async def within_record(
    storage: Storage, agent: AgentId, wanted: Retention, positions: dict[str, int]
) -> Retention | None:
    """As much of `wanted` as the record has passed. Nothing, if the log must stay as it is."""
    stream = storage.layout.stream_of(agent.shard)
    passed = positions.get(stream, 0)
    # Until it has begun on the logs, the record may be reading the archive.
    if not passed or (wanted.tombstone and wanted.tombstone.start.sequence > passed):
        return None
    if wanted.trim_to.sequence <= passed:
        return wanted
    # A busy agent is always a little ahead of the record, and must be trimmed all the same.
    last = await storage.messages.bisect(stream, agent.subject, lambda m: m.sequence <= passed)
    return wanted._replace(trim_to=(last and head_before(last)) or Head())


async def _behind_two_bases(storage: Storage, agent: AgentId) -> Head:
    """A load, and its first fallback from an unreadable snapshot, never need the archive."""
    newest = await storage.logs.lineage(agent)
    if newest is None or not newest.start.length:
        return Head()
    try:
        before = await storage.logs.lineage(agent, newest.start.sequence)
    except BrokenChain:
        return Head()  # It was a deleted agent's, or it is damaged. Either way nothing is trimmed.
    return before.start if before else Head()
