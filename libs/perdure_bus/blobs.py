"""Values too large for a message, kept in the object store by content hash."""

import asyncio
import io
from typing import TypeVar

from nats.js.api import ObjectMeta, ObjectMetaOptions
from nats.js.errors import DigestMismatchError, NotFoundError
from nats.js.object_store import ObjectStore

from perdure_contracts import limits
from perdure_contracts.entries.base import BaseEntry
from perdure_contracts.frames import BrokenChain
from perdure_contracts.payloads import Blob, Payload, exceeds

AnyEntry = TypeVar("AnyEntry", bound=BaseEntry)


class Blobs:
    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    async def put(self, data: bytes) -> Blob:
        blob = Blob.of(data)
        if not await self.holds(blob):
            options = ObjectMetaOptions(max_chunk_size=limits.FRAME_BYTES)
            await self._store.put(blob.sha256, data, ObjectMeta(blob.sha256, options=options))
        return blob

    async def holds(self, blob: Blob) -> bool:
        """Whether the store lists the blob. Its bytes are checked when they are read."""
        try:
            return (await self._store.get_info(blob.sha256)).size == blob.size
        except NotFoundError:
            return False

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
