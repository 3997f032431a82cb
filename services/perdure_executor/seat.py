"""A copy of an agent in a worker, kept in step with the agent's journal."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from pathlib import Path

from perdure._hosting.deployment import Deployment
from perdure_contracts import limits
from perdure_contracts import worker as messages
from perdure_contracts.base import now
from perdure_contracts.entries import (
    Begin,
    Branch,
    Create,
    End,
    Entry,
    Fork,
    Grant,
    Invoke,
    Kept,
    Revoke,
    Snapshot,
)
from perdure_contracts.holdings import Holdings
from perdure_contracts.payloads import Blob, Result, excess_of, storable
from perdure_executor import vetting
from perdure_executor.journal import Journal
from perdure_executor.workers.process import Worker
from perdure_replay import holdings
from perdure_replay.machine import concerns_code

_BATCH_ENTRIES = 1000
_numbers = itertools.count()


class Diverged(Exception):
    pass


class Unreadable(Diverged):
    """The snapshot that the history begins with cannot be restored."""


class NeedsOwnWorker(Exception):
    pass


class NeedsFiles(NeedsOwnWorker):
    pass


class Seat:
    def __init__(
        self, journal: Journal, deployment: Deployment, worker: Worker, files: Path | None
    ) -> None:
        self.worker = worker
        self.files = files
        self.left = False
        self.unfed: list[Entry] = []
        self._journal = journal
        self._deployment = deployment
        self.cards_known = 0
        self._number = next(_numbers)
        self._agent = ""
        self._holdings = Holdings()
        self._accepted: dict[int, Invoke] = {}
        self._batch: list[Entry] = []
        self._upgrade = False
        self._sent: asyncio.Future[messages.FromWorker] | None = None

    @property
    def usable(self) -> bool:
        """The kernel's rules are set when a worker starts, so a new card needs a new worker."""
        confined_rightly = not self.files or self.cards_known == len(self._journal.state.ever_held)
        return self.worker.alive and not self.left and confined_rightly

    def begin_with(self, base: Create | Snapshot, *, upgrade: bool = False) -> None:
        """A snapshot must be inflated."""
        if isinstance(base, Create):
            self._agent = base.agent
        else:
            kept = Kept.model_validate_json(str(base.kept))
            self._agent, self._holdings = kept.agent, kept.holdings
            self._accepted = {invoke.index: invoke for invoke in kept.queue}
        self._batch.append(base)
        self._upgrade = upgrade

    async def replay(self, entries: AsyncIterator[Entry]) -> messages.Turn:
        try:
            async for entry in entries:
                await self._take(entry)
            return await self._finish()
        finally:
            self._forget_sent()

    async def catch_up(self) -> messages.Turn:
        entries = self.unfed.copy()
        self.unfed.clear()
        try:
            for entry in entries:
                await self._take(entry)
            return await self._finish()
        finally:
            self._forget_sent()

    async def read(self, method: str, args: str) -> Result:
        request = messages.Read(seat=0, agent="", method=method, args=args, at=now())
        return self._result(await self.ask(request, self._journal.state.holdings))

    async def save(self) -> Result:
        return self._result(await self.ask(messages.Save(seat=0, agent="")))

    def ask(
        self, request: messages.ForSeat, held: Holdings | None = None
    ) -> asyncio.Future[messages.FromWorker]:
        """Send a request, with this seat's number, agent and cards filled in."""
        held = held or self._holdings
        request.seat, request.agent = self._number, self._agent
        if held.cards or held.revoked:
            request.cards = self._deployment.wallet(self._journal.agent.type, held).cards
        return self.worker.ask(request)

    def leave(self) -> None:
        self.left = True
        if self._journal.on_entry == self.unfed.append:
            self._journal.on_entry = None
        self.worker.tell(messages.Unload(seat=self._number))

    async def _take(self, entry: Entry) -> None:
        if entry.kind == "start" or (entry.kind == "end" and not _has_blob(entry)):
            self._batch.append(entry)
        else:
            await self._take_other(entry)
        if len(self._batch) >= _BATCH_ENTRIES:
            await self._send()

    async def _take_other(self, entry: Entry) -> None:
        if isinstance(entry, Grant | Revoke | Branch):
            await self._send()  # What came before it runs under the cards from before it.
            self._holdings = holdings.after(self._holdings, entry)
            self._agent = entry.agent if isinstance(entry, Fork) else self._agent
        if isinstance(entry, Invoke):
            # Held back until it begins, so that a long queue takes none of the worker's memory.
            self._accepted[entry.index] = entry
        elif isinstance(entry, Begin):
            await self._carry(self._accepted.pop(entry.invocation))
            self._batch.append(entry)
        elif isinstance(entry, End):
            await self._carry(entry)
        elif isinstance(entry, Snapshot):
            self._batch.append(Snapshot(index=entry.index, at=entry.at, kept="", memory=""))
        elif concerns_code(entry):
            self._batch.append(entry)

    async def _carry(self, entry: Invoke | End) -> None:
        """Add an entry with its values, which travel in a batch of their own if they are large."""
        texts = {}
        for field in entry.PAYLOADS:
            if isinstance(payload := getattr(entry, field), Blob):
                texts[field] = await self._journal.text(payload)
        if texts:
            await self._send()
        self._batch.append(entry.model_copy(update=texts) if texts else entry)

    async def _send(self) -> None:
        """The worker runs one batch while the next is read."""
        if self._sent:
            self._turn(await self._sent)
        entries, self._batch = self._batch, []
        self._sent = self.ask(
            messages.Feed(seat=0, agent="", entries=entries, upgrade=self._upgrade)
        )

    async def _finish(self) -> messages.Turn:
        await self._send()
        assert self._sent
        return self._turn(await self._sent)

    def _forget_sent(self) -> None:
        sent, self._sent = self._sent, None
        if sent and not sent.cancel() and not sent.cancelled():
            sent.exception()  # Nobody waits for it now, and asyncio would report that.

    def _turn(self, reply: messages.FromWorker) -> messages.Turn:
        if isinstance(reply, messages.Diverged):
            error = Unreadable if reply.unreadable else Diverged
            raise error(storable(reply.reason, limits.ERROR_CHARS))
        if isinstance(reply, messages.Turn):
            return reply
        raise self._unexpected(reply)

    def _result(self, reply: messages.FromWorker) -> Result:
        if not isinstance(reply, messages.Done) or reply.result is None:
            raise self._unexpected(reply)
        if isinstance(text := reply.result.result, str) and (excess := excess_of(text)):
            return Result.failed("error", "BadValue", f"It takes {excess} as JSON.")
        if not vetting.is_sound_result(reply.result):
            raise self._unexpected(reply)
        return reply.result

    def _unexpected(self, reply: messages.FromWorker) -> Exception:
        if isinstance(reply, messages.NeedsFiles) and self.files is None:
            return NeedsFiles()
        if isinstance(reply, messages.Hogging) and self.files is None:
            return NeedsOwnWorker()
        return self.worker.kill("gave the wrong kind of reply")


def _has_blob(end: End) -> bool:
    return type(end.result) is Blob or type(end.changes) is Blob
