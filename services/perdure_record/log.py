"""Appending to the record. Each batch is one message, stored by compare-and-set on the stream.

A batch holds its entries, and the positions of the sources that they were found at. Whoever adds
to it decides what is missing from the newest batch, and decides again if another replica was first
or an acknowledgement is lost. So nothing is recorded twice, and a kill loses nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from nats.js.api import Header
from nats.js.errors import APIError
from prometheus_client import Counter

from perdure_bus.bell import Bell
from perdure_bus.conflicts import EARLIER_WRITE_IN_FLIGHT, WRONG_LAST_SEQUENCE
from perdure_bus.messages import Stored
from perdure_bus.patience import Patience
from perdure_bus.record import StoredBatch, encode_batch
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.ledger import Rotate
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record import Event
from perdure_contracts.record_api import BATCH_SUBJECT, SUBJECTS, BatchHead, Position
from perdure_contracts.streams import RECORD
from perdure_ledger import sequencing
from perdure_ledger.entries import read_entry
from perdure_ledger.sequencing import Batch, Draft
from perdure_ledger.signing import Signer
from perdure_ledger.state import LogState
from perdure_record.batches import Batches

_APPENDED = Counter("perdure_record_entries", "Entries that this replica put in the record.")


class Tip(NamedTuple):
    """The end of a record that has begun."""

    sequence: int
    head: BatchHead
    state: LogState
    unsaved: int
    """How many entries and messages must be read to get here from the last saved state."""


class Addition(NamedTuple):
    drafts: Sequence[Draft]
    positions: dict[str, Position] | None = None
    subject: str = BATCH_SUBJECT


class _Overtaken(Refusal):
    def __init__(self) -> None:
        super().__init__(Code.UNAVAILABLE, "Other replicas keep writing first. Try again.")


class Log:
    def __init__(self, storage: Storage, replica: str, key: Signer, former: Signer | None) -> None:
        self.tip: Tip | None = None
        self.batches = Batches(storage.messages)
        self.grown = Bell()
        self.replica = replica
        self._storage = storage
        self._key = key
        self._former = former
        self._turn = asyncio.Lock()

    @property
    def positions(self) -> dict[str, Position]:
        return self.tip.head.positions if self.tip else {}

    async def refresh(self) -> Tip | None:
        """Learn what other replicas have appended."""
        async with self._turn:
            await self._read_on()
        return self.tip

    async def begun(self) -> Tip:
        """A record begins when it is first needed, so that an unused cluster can take a restore."""
        return await self.refresh() or await self.append(_nothing)

    async def rotate(self) -> None:
        """Hand over to the key in the settings, if the former one is still in force."""
        if self.tip and self.tip.state.key != self._key.public_key:
            await self.append(_nothing)

    async def append(self, missing: Callable[[Tip], Awaitable[Addition | None]]) -> Tip:
        """Add what `missing` says that the record lacks, and return the tip that holds it."""

        async def attempt() -> Tip:
            async with self._turn:
                await self._read_on()
                tip = await self._writable()
                if (addition := await missing(tip)) is None:
                    return tip
                batch = await self._sign(tip.state, self._key, addition.drafts)
                return await self._store(batch, addition)

        return await Patience(limits.REQUEST_SECONDS / 2)(attempt)

    async def _writable(self) -> Tip:
        key = self._key.public_key
        if self.tip is None:
            started = Event(kind="key", action="started", at=now(), name=key)
            first = await asyncio.to_thread(sequencing.begin, self._key, started.body())
            return await self._store(first, Addition(()))
        if self.tip.state.key == key:
            return self.tip
        if self._former is None or self._former.public_key != self.tip.state.key:
            raise Refusal(
                Code.CONFLICT,
                f"The record is signed with the key {self.tip.state.key}, and PERDURE_RECORD_KEY "
                "is another. Set it back, or give that key as PERDURE_RECORD_FORMER_KEY to rotate.",
            )
        rotated = Event(kind="key", action="rotated", at=now(), name=key)
        drafts = [Draft(rotated.body(), Rotate(key=key))]
        return await self._store(
            await self._sign(self.tip.state, self._former, drafts), Addition(())
        )

    async def _sign(self, state: LogState, key: Signer, drafts: Sequence[Draft]) -> Batch:
        if key.slow:
            return await asyncio.to_thread(sequencing.extend, state, key, drafts)
        return sequencing.extend(state, key, drafts)

    async def _store(self, batch: Batch, addition: Addition) -> Tip:
        tip, (state, sealed) = self.tip, batch
        sequence = tip.sequence + 1 if tip else 1
        unsaved = tip.unsaved + len(sealed) + 1 if tip else 0
        # The state grows with the number of guards, and must stay a small part of the stream.
        saves = tip is None or unsaved >= 20 * (1 + len(state.sources))
        head = BatchHead(
            first=state.size - len(sealed),
            size=state.size,
            checkpoint=await self._checkpoint(state),
            positions=self.positions | (addition.positions or {}),
            reader=self.replica if addition.positions else tip.head.reader if tip else "",
            saved=state.saved() if saves else None,
            saved_at=tip.head.saved_at if tip and not saves else sequence,
        )
        rows = [(each.hashes, each.line) for each in sealed]
        body = encode_batch(head, rows)
        if tip and len(body) > limits.RECORD_BATCH_BYTES:
            # The state only spares a replica some reading, and can wait for a smaller batch.
            head.saved, head.saved_at = None, tip.head.saved_at
            body = encode_batch(head, rows)
        if len(body) > limits.RECORD_BATCH_BYTES:
            detail = f"These entries take over {limits.RECORD_BATCH_BYTES:,} bytes. Send fewer."
            raise Refusal(Code.TOO_LARGE, detail)
        headers = {Header.EXPECTED_LAST_SEQUENCE.value: str(sequence - 1)}
        try:
            await self._storage.jetstream.publish(addition.subject, body, headers=headers)
        except APIError as error:
            if error.err_code in (WRONG_LAST_SEQUENCE, EARLIER_WRITE_IN_FLIGHT):
                raise _Overtaken from None
            raise
        _APPENDED.inc(len(sealed))
        self.batches.remember(StoredBatch(Stored(addition.subject, sequence, body, "")))
        return self._move(Tip(sequence, head, state, 0 if head.saved else unsaved))

    async def _checkpoint(self, state: LogState) -> str:
        """It is stored with its batch, and told to nobody unless that is."""
        if self.tip and self.tip.head.size == state.size:
            return self.tip.head.checkpoint
        if self._key.slow:
            return await asyncio.to_thread(sequencing.checkpoint, state, self._key)
        return sequencing.checkpoint(state, self._key)

    async def _read_on(self) -> None:
        messages, tip = self._storage.messages, self.tip
        # Asking for the newest at once would fetch our own last batch again at every look.
        if tip and not await messages.next(RECORD, SUBJECTS, tip.sequence):
            return
        if (stored := await messages.last(RECORD, SUBJECTS)) is None:
            return
        newest = self.batches.remember(StoredBatch(stored))
        if tip is None or newest.head.saved_at > tip.sequence:
            base = await self.batches.at(newest.head.saved_at)
            assert base.head.saved
            tip = Tip(base.sequence, base.head, LogState.resume(base.head.saved), 0)
        state, unsaved = tip.state.copy(), tip.unsaved
        for sequence in range(tip.sequence + 1, newest.sequence + 1):
            batch = await self.batches.at(sequence)
            for line in batch.lines:
                state.admit(read_entry(line))
            unsaved += len(batch.lines) + 1
        if newest.sequence >= tip.sequence:
            self._move(Tip(newest.sequence, newest.head, state, unsaved))

    def _move(self, tip: Tip) -> Tip:
        self.tip = tip
        self.grown.ring()
        return tip


async def _nothing(_: Tip) -> None:
    return None
