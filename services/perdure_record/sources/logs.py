"""Agents' frames: from their logs, from the audit stream, and from the archive."""

import functools
from collections.abc import Iterator

from perdure_bus.messages import Stored
from perdure_bus.storage import Storage
from perdure_contracts import limits, streams
from perdure_contracts.entries import Entry
from perdure_contracts.frames import BrokenChain, decode_as, frame_hash
from perdure_contracts.margins import GlossedFrame
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Blob
from perdure_contracts.record_api import Position
from perdure_contracts.streams import decode_segment
from perdure_record.sources.agents import PAYLOADS, Teller
from perdure_record.sources.source import Harvest, Source

_agent_of = functools.lru_cache(limits.RECORD_CACHED_TEXTS)(AgentId.from_subject)


class Frames(Source):
    is_scanned = True

    async def read(self, message: Stored, harvest: Harvest) -> int:
        return await self._read_frames([message], harvest)

    async def _read_frames(self, frames: list[Stored], harvest: Harvest) -> int:
        """A frame can name more blobs than a batch may hold, so a batch can end at any entry."""
        done, room = harvest.position.part, harvest.room
        for part, step in enumerate(self._steps(frames, harvest)):
            if part < done:
                continue
            if room.is_full and part > done:
                return part
            frame, size, teller, entry = step
            room.size -= size
            if isinstance(entry, Exception):
                harvest.add(self.unreadable(frame, entry, teller.session))
            elif teller.knows(entry):
                payload = getattr(entry, PAYLOADS.get(entry.kind, ""), None)
                text = await self.text_of(payload, room) if isinstance(payload, Blob) else payload
                try:
                    teller.tell(entry, text)
                except Exception as error:  # noqa: BLE001 - the rest of the frame may be sound
                    harvest.add(self.unreadable(frame, error, teller.session))
        return 0

    def _steps(
        self, frames: list[Stored], harvest: Harvest
    ) -> Iterator[tuple[Stored, int, Teller, Entry | Exception]]:
        for stored in frames:
            teller = Teller(_agent_of(stored.subject), harvest)
            try:
                frame = self._decode(stored)
            except (BrokenChain, ValueError) as error:
                yield stored, 0, teller, error
                continue
            teller.open(frame)
            for entry in frame.entries:
                yield stored, len(stored.body) // len(frame.entries), teller, entry

    def _decode(self, stored: Stored) -> GlossedFrame:
        if self.stream != streams.AUDIT and frame_hash(stored.body) != stored.stated_hash:
            raise BrokenChain("it does not match its own hash")
        return decode_as(GlossedFrame, stored.body)


class Archived(Frames):
    """The frames that were trimmed before the record began. No later one is, until it is recorded.

    This is read to its end before any log, and never again.
    """

    is_scanned = False

    def __init__(self, storage: Storage) -> None:
        super().__init__(storage, streams.ARCHIVE)

    def is_over(self, positions: dict[str, Position]) -> bool:
        return any(stream in positions for stream in self._storage.layout.shards_by_stream())

    async def read(self, message: Stored, harvest: Harvest) -> int:
        storage, agent = self._storage, AgentId.from_subject(message.subject)
        frames = await storage.archive.frames(agent, decode_segment(message.body))
        # A kill may have left some of them in the log as well.
        oldest = await storage.messages.next(
            storage.layout.stream_of(agent.shard), agent.subject, 0
        )
        trimmed = [frame for frame in frames if not oldest or frame.sequence < oldest.sequence]
        return await self._read_frames(trimmed, harvest)
