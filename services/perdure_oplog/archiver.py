"""Archiving and trimming behind snapshots, and purging behind tombstones.

Frames go into a segment, then the segment into the archive's index, and only then do the frames
leave their stream. Each step may be repeated, and the next visit finishes what a kill cut short.
"""

from collections.abc import AsyncIterator

from prometheus_client import Counter

from perdure_bus.archive import Shelf
from perdure_bus.messages import Stored
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.frames import BrokenChain, Head, follow
from perdure_contracts.names import AgentId
from perdure_oplog.references import blobs_named
from perdure_oplog.retention import Retention

_ARCHIVED = Counter("perdure_oplog_frames_archived", "Frames that this replica has archived.")
_PURGED = Counter("perdure_oplog_agents_purged", "Deleted agents that this replica has purged.")


class Archiver:
    def __init__(self, storage: Storage, least_entries: int) -> None:
        self._storage = storage
        self._archive = storage.archive
        self._least_entries = least_entries

    async def apply(self, agent: AgentId, retention: Retention) -> None:
        """Whenever another replica takes a step first, go on from where that left the archive."""
        trim_to, tombstone = retention
        shelf = await self._archive.shelf(agent)
        while tombstone and shelf.end.length < tombstone.start.length:
            _PURGED.inc(await self._archive.discard(agent, shelf, tombstone.start))
            shelf = await self._archive.shelf(agent)
        await self._trim(agent, shelf)
        if trim_to.length - shelf.end.length >= self._least_entries:
            while shelf.end.length < trim_to.length:
                shelf = await self._extend(agent, shelf, trim_to)
                await self._trim(agent, shelf)

    async def _extend(self, agent: AgentId, shelf: Shelf, trim_to: Head) -> Shelf:
        """Archive one segment. Only a whole chain goes in, so a gap is never hidden by a trim."""
        frames: list[Stored] = []
        head, size = shelf.end, 0
        try:
            async for frame in self._frames_after(agent, head):
                head, _ = follow(head, frame.sequence, frame.body, frame.stated_hash)
                frames.append(frame)
                size += len(frame.body)
                if head.length >= trim_to.length or size >= limits.SEGMENT_BYTES:
                    break
        except BrokenChain:
            if await self._archive.shelf(agent) == shelf:
                raise
        else:
            blobs = blobs_named(b"".join(frame.body for frame in frames))
            if await self._archive.extend(agent, shelf, head, frames, [*blobs.values()]):
                _ARCHIVED.inc(len(frames))
        return await self._archive.shelf(agent)

    async def _frames_after(self, agent: AgentId, head: Head) -> AsyncIterator[Stored]:
        stream, after = self._storage.layout.stream_of(agent.shard), head.sequence
        while frames := await self._storage.messages.batch(stream, agent.subject, after):
            for frame in frames:
                yield frame
            after = frames[-1].sequence
        raise BrokenChain(f"the frames after stream sequence {after} have gone")

    async def _trim(self, agent: AgentId, shelf: Shelf) -> None:
        if not shelf.end.length:
            return
        stream = self._storage.layout.stream_of(agent.shard)
        oldest = await self._storage.messages.next(stream, agent.subject, 0)
        if oldest and oldest.sequence <= shelf.end.sequence:
            await self._storage.jetstream.purge_stream(
                stream, shelf.end.sequence + 1, agent.subject
            )
