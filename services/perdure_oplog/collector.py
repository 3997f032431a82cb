"""Removing the blobs and segments that nothing names.

A sweep reads the streams themselves, never the index. It removes only what the sweep before also
found unnamed, and what has not been put again since. So the pause between sweeps is the grace that
a writer has, from putting a blob or reading its name to storing that name. No clock is compared.
"""

from collections.abc import AsyncIterator, Callable

from prometheus_client import Counter

from perdure_bus.blobs import Blobs
from perdure_bus.messages import Stored
from perdure_bus.storage import Storage
from perdure_contracts import streams
from perdure_oplog.references import blobs_named

_SWEEPS = Counter("perdure_oplog_sweeps", "Whole searches for what nothing names.", ["store"])
_COLLECTED = Counter("perdure_oplog_collected", "Objects that this replica removed.", ["store"])

Roots = Callable[[], AsyncIterator[Stored]]
"""Every message that may name something in a store."""


class Collector:
    def __init__(self, name: str, store: Blobs, roots: Roots) -> None:
        self._store = store
        self._roots = roots
        self._sweeps, self._collected = _SWEEPS.labels(name), _COLLECTED.labels(name)
        self._unnamed: set[int] = set()
        """The sequences of the listings that the last sweep found unnamed."""
        self._unlisted: set[str] = set()
        """The uploads that had no listing then: a put was killed, or lost to another."""

    async def sweep(self) -> None:
        # After a sweep that fails, writers may have been cut off too. So their grace begins again.
        were_unnamed, were_unlisted = self._unnamed, self._unlisted
        self._unnamed, self._unlisted = set(), set()

        uploads = await self._store.uploads()
        listings = {listing.info.name: listing async for listing in self._store.listings()}
        unlisted = uploads - {listing.info.nuid for listing in listings.values()}
        async for message in self._roots():
            for name in blobs_named(message.body):
                listings.pop(name, None)
            if not listings:
                break

        for listing in listings.values():
            if listing.message.sequence in were_unnamed:
                self._collected.inc(await self._store.remove(listing))
        for upload in unlisted & were_unlisted:
            await self._store.remove_upload(upload)
        self._unnamed = {listing.message.sequence for listing in listings.values()}
        self._unlisted = unlisted
        self._sweeps.inc()


def blob_collector(storage: Storage) -> Collector:
    async def roots() -> AsyncIterator[Stored]:
        buckets = (streams.REVISIONS, streams.APPS, streams.RECEIPTS)
        others = (streams.AUDIT, streams.UNSETTLED, streams.HOLDS)
        for stream in (*(f"KV_{bucket}" for bucket in buckets), *others):
            async for message in storage.messages.each(stream):
                yield message
        for stream in storage.layout.shards_by_stream():
            async for frame in _frames(storage, stream):
                yield frame
        # Last, because a frame that is trimmed during the sweep has come here before it went.
        async for message in storage.messages.each(streams.ARCHIVE):
            yield message

    return Collector(streams.BLOBS, storage.blobs, roots)


def segment_collector(storage: Storage) -> Collector:
    return Collector(
        streams.SEGMENTS, storage.archive.segments, lambda: storage.messages.each(streams.ARCHIVE)
    )


async def _frames(storage: Storage, stream: str) -> AsyncIterator[Stored]:
    """Up to the stream's present end, which a busy cluster might otherwise keep out of reach."""
    newest, after = await storage.messages.last(stream, ">"), 0
    while newest and after < newest.sequence and (frames := await storage.logs.scan(stream, after)):
        for frame in frames:
            yield frame
        after = frames[-1].sequence
