"""Restoring: close the cluster to services, fill it from the file, and open it again."""

import asyncio
from collections.abc import AsyncIterator, Callable

from nats.aio.client import Client

from perdure_cli.backup import snapshots, target
from perdure_cli.backup.places import off_loop
from perdure_cli.backup.records import BadFile, Reader, Record
from perdure_cli.backup.refilling import Refill
from perdure_contracts.backups import Cut, Message, Stream


async def restore(
    nats: Client, reader: Reader, replicas: int | None, before_opening: Callable[[], None]
) -> Cut:
    """After any fault but a bad file the cluster stays closed, for the next attempt to finish."""
    await target.check(nats, reader.header)
    was_closed = await target.is_closed(nats)
    replicas = await target.close(nats, replicas)
    if was_closed:
        await asyncio.sleep(snapshots.ABANDONED_SECONDS)
    await target.empty(nats)
    try:
        cut = await _fill(nats, _Records(reader), replicas)
    except BadFile:
        await target.empty(nats)
        if not was_closed:
            await target.reopen(nats)
        raise
    before_opening()
    await target.reopen(nats)
    return cut


class _Records:
    """A reader's records, with room to put one back."""

    def __init__(self, reader: Reader) -> None:
        self._records = iter(reader)
        self._ahead: Record | None = None

    async def next(self) -> Record:
        record, self._ahead = self._ahead, None
        return await off_loop(self._records.__next__) if record is None else record

    async def chunks(self) -> AsyncIterator[bytes]:
        while isinstance(record := await self.next(), bytes):
            yield record
        self._ahead = record

    async def peek(self) -> None:
        self._ahead = await self.next()


async def _fill(nats: Client, records: _Records, replicas: int) -> Cut:
    refills: dict[str, Refill] = {}
    while True:
        match record := await records.next():
            case Stream():
                await records.peek()  # The server does not wait long for a first chunk.
                refills[record.name] = await Refill.begin(nats, record, replicas, records.chunks())
            case Message():
                await refills[record.stream].add(record)
            case Cut():
                for name, end in record.ends.items():
                    await refills[name].finish(end)
                return record
