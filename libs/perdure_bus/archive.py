"""Frames that have left their stream: compressed segments, and each agent's index of them.

The index grows by compare-and-set, as a log does, so an agent has one run of segments however many
replicas archive it. A segment is stored before the index names it.
"""

import asyncio
import gzip
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nats.js import JetStreamContext
from pydantic import ValidationError

from perdure_bus.blobs import Blobs
from perdure_bus.conflicts import publish_after
from perdure_bus.messages import Messages, Stored
from perdure_contracts import limits
from perdure_contracts.frames import BrokenChain, Head
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Blob
from perdure_contracts.streams import ARCHIVE, Segment, archive_subject, decode_segment

_BEFORE_FRAME = struct.Struct(">Q32sI")
"""Its stream sequence, its hash and its size."""


class Shelf(NamedTuple):
    """How far an agent's archive goes."""

    end: Head = Head()
    sequence: int = 0
    """Of the newest message in its index."""


class Archive:
    def __init__(self, jetstream: JetStreamContext, messages: Messages, segments: Blobs) -> None:
        self.segments = segments
        self._jetstream = jetstream
        self._messages = messages
        # A history is read page by page, and a segment holds many pages.
        self._recent: dict[str, list[Stored]] = {}
        self._found_last: Stored | None = None

    async def shelf(self, agent: AgentId) -> Shelf:
        newest = await self._messages.last(ARCHIVE, archive_subject(agent))
        return Shelf(_segment(newest).end, newest.sequence) if newest else Shelf()

    async def holding_entry(self, agent: AgentId, index: int) -> Segment | None:
        subject = archive_subject(agent)
        found = await self._read_on(subject, index) or await self._messages.bisect(
            ARCHIVE, subject, lambda m: _segment(m).start.length <= index
        )
        self._found_last = found
        return segment if found and index < (segment := _segment(found)).end.length else None

    async def frame(self, agent: AgentId, sequence: int) -> Stored | None:
        found = await self._messages.bisect(
            ARCHIVE, archive_subject(agent), lambda m: _segment(m).start.sequence < sequence
        )
        frames = await self.frames(agent, _segment(found)) if found else []
        return next((frame for frame in frames if frame.sequence == sequence), None)

    async def frames(self, agent: AgentId, segment: Segment) -> list[Stored]:
        """As they were in the stream, and unchecked."""
        if (blob := segment.frames) is None:
            return []
        if (frames := self._recent.pop(blob.sha256, None)) is None:
            frames = list(_unpack(agent, await self.segments.get(blob)))
        self._recent[blob.sha256] = frames
        if len(self._recent) > limits.CACHED_SEGMENTS:
            del self._recent[next(iter(self._recent))]
        return frames

    async def extend(
        self, agent: AgentId, shelf: Shelf, end: Head, frames: Sequence[Stored], blobs: list[Blob]
    ) -> bool:
        """Add the frames from the shelf's end to `end`. False if another replica was first."""
        packed = await self.segments.put(await asyncio.to_thread(_pack, frames))
        segment = Segment(start=shelf.end, end=end, frames=packed, blobs=blobs)
        return await self._enter(agent, shelf, segment, replace=False)

    async def discard(self, agent: AgentId, shelf: Shelf, end: Head) -> bool:
        """Drop every segment, and note that the log now begins at `end`."""
        index = self._messages.each(ARCHIVE, archive_subject(agent))
        dropped = [blob async for message in index if (blob := _segment(message).frames)]
        if not await self._enter(agent, shelf, Segment(start=Head(), end=end), replace=True):
            return False
        # Any that a kill leaves here are collected later, since nothing names them.
        for blob in dropped:
            if listing := await self.segments.listing(blob.sha256):
                await self.segments.remove(listing)
        return True

    async def _enter(
        self, agent: AgentId, shelf: Shelf, segment: Segment, *, replace: bool
    ) -> bool:
        subject, body = archive_subject(agent), segment.model_dump_json().encode()
        stored = await publish_after(
            self._jetstream, subject, shelf.sequence, body, replace=replace
        )
        return stored is not None

    async def _read_on(self, subject: str, index: int) -> Stored | None:
        """Whoever reads a history wants the next segment, which costs one request, not a search."""
        last = self._found_last
        if last is None or last.subject != subject or _segment(last).end.length != index:
            return None
        following = await self._messages.next(ARCHIVE, subject, last.sequence)
        return following if following and _segment(following).start.length == index else None


def _segment(message: Stored) -> Segment:
    try:
        return decode_segment(message.body)
    except ValidationError:
        raise BrokenChain(f"message {message.sequence} of the archive's index is damaged") from None


def _pack(frames: Sequence[Stored]) -> bytes:
    parts = (
        _BEFORE_FRAME.pack(frame.sequence, bytes.fromhex(frame.stated_hash), len(frame.body))
        + frame.body
        for frame in frames
    )
    return gzip.compress(b"".join(parts), compresslevel=6, mtime=0)


def _unpack(agent: AgentId, packed: bytes) -> Iterator[Stored]:
    data, offset, subject = gzip.decompress(packed), 0, agent.subject
    while offset < len(data):
        sequence, stated_hash, size = _BEFORE_FRAME.unpack_from(data, offset)
        offset += _BEFORE_FRAME.size + size
        yield Stored(subject, sequence, data[offset - size : offset], stated_hash.hex())
