"""Values too large for a message, kept in an object store by content hash.

A blob is put before anything names it. So that it is not collected in between, a put of one that
is already there renews its listing, and only a listing that has not changed can be removed.
"""

import asyncio
import base64
import io
import json
from collections.abc import AsyncIterator
from typing import NamedTuple, Self, TypeVar

from nats.js import JetStreamContext
from nats.js.api import ObjectInfo, ObjectMeta, ObjectMetaOptions
from nats.js.errors import DigestMismatchError, NotFoundError
from nats.js.object_store import ObjectStore

from perdure_bus.conflicts import publish_after
from perdure_bus.messages import Messages, Stored
from perdure_contracts import limits
from perdure_contracts.entries.base import BaseEntry
from perdure_contracts.frames import BrokenChain
from perdure_contracts.payloads import Blob, Payload, exceeds

AnyEntry = TypeVar("AnyEntry", bound=BaseEntry)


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
    def __init__(
        self, jetstream: JetStreamContext, messages: Messages, name: str, store: ObjectStore
    ) -> None:
        self._jetstream = jetstream
        self._messages = messages
        self._store = store
        # The object store has no compare-and-set, so that is done on the stream beneath it.
        self._stream, self._listings, self._chunks = f"OBJ_{name}", f"$O.{name}.M.", f"$O.{name}.C."

    @classmethod
    async def open(cls, jetstream: JetStreamContext, messages: Messages, name: str) -> Self:
        return cls(jetstream, messages, name, await jetstream.object_store(name))

    async def put(self, data: bytes) -> Blob:
        blob = Blob.of(data)
        while (listing := await self.listing(blob.sha256)) and listing.is_of(blob):
            if await self._replace(listing, listing.message.body):
                return blob
        options = ObjectMetaOptions(max_chunk_size=limits.FRAME_BYTES)
        await self._store.put(blob.sha256, data, ObjectMeta(blob.sha256, options=options))
        return blob

    async def holds(self, blob: Blob) -> bool:
        """Whether the store lists the blob. Its bytes are checked when they are read."""
        listing = await self.listing(blob.sha256)
        return listing is not None and listing.is_of(blob)

    async def get(self, blob: Blob) -> bytes:
        # Left to itself, nats-py joins the chunks in quadratic time and waits for them without end.
        chunks = io.BytesIO()
        try:
            async with asyncio.timeout(limits.UNAVAILABLE_SECONDS):
                await self._store.get(blob.sha256, chunks)
        except (NotFoundError, DigestMismatchError) as error:
            raise BrokenChain(f"the blob {blob.sha256} is missing or damaged") from error
        if Blob.of(data := chunks.getvalue()) != blob:
            raise BrokenChain(f"the blob {blob.sha256} does not match its hash")
        return data

    async def payload(self, text: str) -> Payload:
        """`text` itself if it is small enough to travel in a message, or else its blob."""
        return await self.put(text.encode()) if exceeds(text, limits.INLINE_BYTES) else text

    async def text(self, payload: Payload) -> str:
        return payload if isinstance(payload, str) else (await self.get(payload)).decode()

    async def inflate(self, entry: AnyEntry) -> AnyEntry:
        """The entry with its blobs' text in their place."""
        texts = {
            field: await self.text(payload)
            for field in entry.PAYLOADS
            if isinstance(payload := getattr(entry, field), Blob)
        }
        return entry.model_copy(update=texts) if texts else entry

    async def listing(self, sha256: str) -> Listing | None:
        subject = self._listings + base64.urlsafe_b64encode(sha256.encode()).decode()
        message = await self._messages.last(self._stream, subject)
        return Listing.of(message) if message else None

    async def listings(self) -> AsyncIterator[Listing]:
        """Also of blobs whose removal was cut short."""
        async for message in self._messages.each(self._stream, f"{self._listings}>"):
            yield Listing.of(message)

    async def remove(self, listing: Listing) -> bool:
        """False if the blob has been put again since it was listed so."""
        deleted = json.dumps(listing.info.evolve(deleted=True).as_dict()).encode()
        if (sequence := await self._replace(listing, deleted)) is None:
            return False
        await self.remove_upload(listing.info.nuid)
        await self._jetstream.purge_stream(self._stream, sequence + 1, listing.message.subject)
        return True

    async def uploads(self) -> set[str]:
        """The ids under which there are bytes. A listing names one, as its `nuid`."""
        info = await self._jetstream.stream_info(self._stream, f"{self._chunks}>")
        return {subject.removeprefix(self._chunks) for subject in info.state.subjects or ()}

    async def remove_upload(self, nuid: str) -> None:
        await self._jetstream.purge_stream(self._stream, subject=self._chunks + nuid)

    async def _replace(self, listing: Listing, body: bytes) -> int | None:
        subject, sequence = listing.message[:2]
        return await publish_after(self._jetstream, subject, sequence, body, replace=True)
