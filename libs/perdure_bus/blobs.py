"""Values too large for a message, kept in an object store by content hash.

A blob is put before anything names it. So that it is not collected in between, a put of one that
is already there renews its listing, and only a listing that has not changed can be removed.

The format is the object store's, but nats-py's client for it is not used. That has no
compare-and-set, needs the right to purge in order to put, and opens a consumer in order to get.
"""

import asyncio
import base64
import json
import uuid
from collections.abc import AsyncIterator
from typing import NamedTuple, Self

from nats.js import JetStreamContext
from nats.js.api import ObjectInfo, ObjectMetaOptions

from perdure_bus.conflicts import publish_after
from perdure_bus.messages import Messages, Stored
from perdure_contracts import limits
from perdure_contracts.frames import BrokenChain
from perdure_contracts.payloads import Blob, Payload, exceeds


class Listing(NamedTuple):
    """The message in which an object store describes one object."""

    message: Stored
    info: ObjectInfo

    @classmethod
    def of(cls, message: Stored) -> Self:
        return cls(message, ObjectInfo.from_response(json.loads(message.body)))

    def is_of(self, blob: Blob) -> bool:
        return not self.info.deleted and self.info.size == blob.size


class Blobs:
    def __init__(self, jetstream: JetStreamContext, messages: Messages, name: str) -> None:
        self._jetstream = jetstream
        self._messages = messages
        self._name = name
        self._stream, self._listings, self._chunks = f"OBJ_{name}", f"$O.{name}.M.", f"$O.{name}.C."
        self._downloading = asyncio.Semaphore(limits.CHUNKS_AT_ONCE)

    async def put(self, data: bytes) -> Blob:
        """An upload that fails, or loses to another, is left for the collector."""
        blob, uploaded = Blob.of(data), None
        subject = self._subject_of(blob.sha256)
        while True:
            listing = await self.listing(blob.sha256)
            if listing and listing.is_of(blob):
                body = listing.message.body
            else:
                body = uploaded = uploaded or await self._upload(blob, data)
            after = listing.message.sequence if listing else 0
            if await publish_after(self._jetstream, subject, after, body, replace=True):
                return blob

    async def holds(self, blob: Blob) -> bool:
        """Whether the store lists the blob. Its bytes are checked when they are read."""
        listing = await self.listing(blob.sha256)
        return listing is not None and listing.is_of(blob)

    async def get(self, blob: Blob) -> bytes:
        data = await self._messages.insist(lambda: self._download(blob))
        if data is None:
            raise BrokenChain(f"the blob {blob.sha256} is missing or damaged")
        if Blob.of(data) != blob:
            raise BrokenChain(f"the blob {blob.sha256} does not match its hash")
        return data

    async def payload(self, text: str) -> Payload:
        """`text` itself if it is small enough to travel in a message, or else its blob."""
        return await self.put(text.encode()) if exceeds(text, limits.INLINE_BYTES) else text

    async def text(self, payload: Payload) -> str:
        return payload if isinstance(payload, str) else (await self.get(payload)).decode()

    async def listing(self, sha256: str) -> Listing | None:
        message = await self._messages.last(self._stream, self._subject_of(sha256))
        return Listing.of(message) if message else None

    async def listings(self) -> AsyncIterator[Listing]:
        """Also of blobs whose removal was cut short."""
        async for message in self._messages.each(self._stream, f"{self._listings}>"):
            yield Listing.of(message)

    async def remove(self, listing: Listing) -> bool:
        """False if the blob has been put again since it was listed so."""
        deleted = json.dumps(listing.info.evolve(deleted=True).as_dict()).encode()
        subject, after = listing.message[:2]
        sequence = await publish_after(self._jetstream, subject, after, deleted, replace=True)
        if sequence is None:
            return False
        await self.remove_upload(listing.info.nuid)
        await self._jetstream.purge_stream(self._stream, sequence + 1, subject)
        return True

    async def uploads(self) -> set[str]:
        """The ids under which there are bytes. A listing names one, as its `nuid`."""
        subjects = await self._messages.subjects(self._stream, f"{self._chunks}>")
        return {subject.removeprefix(self._chunks) for subject in subjects}

    async def remove_upload(self, nuid: str) -> None:
        await self._jetstream.purge_stream(self._stream, subject=self._chunks + nuid)

    def _subject_of(self, sha256: str) -> str:
        return self._listings + base64.urlsafe_b64encode(sha256.encode()).decode()

    async def _download(self, blob: Blob) -> bytes | None:
        listing = await self.listing(blob.sha256)
        if listing is None or listing.info.deleted:
            return None
        subject, chunks, after = self._chunks + listing.info.nuid, [], 0
        for _ in range(listing.info.chunks or 0):
            async with self._downloading:
                chunk = await self._messages.next(self._stream, subject, after)
            if chunk is None:
                return None
            chunks.append(chunk.body)
            after = chunk.sequence
        return b"".join(chunks)

    async def _upload(self, blob: Blob, data: bytes) -> bytes:
        """Store the chunks, and return a listing that names them."""
        nuid, starts = uuid.uuid4().hex, range(0, len(data), limits.FRAME_BYTES)
        for start in starts:
            chunk = data[start : start + limits.FRAME_BYTES]
            await self._jetstream.publish(self._chunks + nuid, chunk)
        info = ObjectInfo(
            name=blob.sha256,
            bucket=self._name,
            nuid=nuid,
            size=blob.size,
            chunks=len(starts),
            digest=f"SHA-256={base64.urlsafe_b64encode(bytes.fromhex(blob.sha256)).decode()}",
            options=ObjectMetaOptions(max_chunk_size=limits.FRAME_BYTES),
        )
        return json.dumps(info.as_dict()).encode()
