"""A copy of an agent in a worker, kept in step with the agent's journal."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from pathlib import Path

from prometheus_client import Counter

from perdure_contracts import limits
from perdure_contracts import worker as messages
from perdure_contracts.entries import Begin, Entry, Event, Invoke
from perdure_contracts.payloads import Blob, storable
from perdure_executor.journal import Journal
from perdure_executor.workers.process import Worker
from perdure_replay.machine import concerns_code

_REPLAYS = Counter("perdure_replays", "Times that an agent was rebuilt from its log.")
_BATCH_ENTRIES = 1000
_numbers = itertools.count()


class Diverged(Exception):
    pass


class NeedsFiles(Exception):
    pass


class Seat:
    def __init__(self, journal: Journal, worker: Worker, files: Path | None) -> None:
        self.worker = worker
        self.files = files
        self.left = False
        self._journal = journal
        self._number = next(_numbers)
        self._unfed: list[Entry] = []
        self._accepted: dict[int, Invoke] = {}
        self._batch: list[Entry] = []

    async def replay(self, before: int | None = None) -> messages.Turn:
        """Feed the log from its start. With `before`, stop short of that entry, for good."""
        history = self._journal.history()
        self._journal.on_entry = self._unfed.append if before is None else None
        _REPLAYS.inc()
        return await self._feed(history, before)

    async def catch_up(self) -> messages.Turn:
        async def unfed() -> AsyncIterator[Entry]:
            for entry in entries:
                yield entry

        entries = self._unfed.copy()
        self._unfed.clear()
        return await self._feed(unfed(), None)

    def leave(self) -> None:
        self.left = True
        self._journal.on_entry = None
        self.worker.tell(messages.Unload(seat=self._number))

    async def _feed(self, entries: AsyncIterator[Entry], before: int | None) -> messages.Turn:
        """The worker runs one batch while the next is read."""
        sent: asyncio.Future[messages.FromWorker] | None = None
        try:
            async for entry in entries:
                if entry.index == before:
                    break
                if concerns_code(entry) and await self._gather(entry):
                    if sent:
                        self._turn(await sent)
                    sent = self._send()
            if sent:
                self._turn(await sent)
        finally:
            if sent and not sent.cancel():
                sent.exception()  # Nobody waits for it now, and asyncio would report that.
        return self._turn(await self._send())

    async def _gather(self, entry: Entry) -> bool:
        """Add an entry to the batch, and say whether that is now full."""
        if isinstance(entry, Invoke):
            # Held back until it begins, so that a long queue takes none of the worker's memory.
            self._accepted[entry.index] = entry
            return False
        carrier = self._accepted.pop(entry.invocation) if isinstance(entry, Begin) else entry
        texts = {}
        if isinstance(entry, Event):
            for field in carrier.PAYLOADS:
                if isinstance(payload := getattr(carrier, field), Blob):
                    texts[field] = await self._journal.text(payload)
        self._batch.append(carrier.model_copy(update=texts) if texts else carrier)
        if carrier is not entry:
            self._batch.append(entry)
        return bool(texts) or len(self._batch) >= _BATCH_ENTRIES

    def _send(self) -> asyncio.Future[messages.FromWorker]:
        entries, self._batch = self._batch, []
        agent = str(self._journal.agent)
        return self.worker.ask(messages.Feed(seat=self._number, agent=agent, entries=entries))

    def _turn(self, reply: messages.FromWorker) -> messages.Turn:
        if isinstance(reply, messages.Diverged):
            raise Diverged(storable(reply.reason, limits.ERROR_CHARS))
        if isinstance(reply, messages.NeedsFiles) and self.files is None:
            raise NeedsFiles
        if not isinstance(reply, messages.Turn):
            raise self.worker.kill("gave the wrong kind of reply")
        return reply
