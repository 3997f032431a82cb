"""Finding entries in the `RECORD` stream by their index, with no help from PostgreSQL."""

import bisect
from collections.abc import Iterable
from functools import partial

from perdure_bus.messages import Messages
from perdure_bus.record import StoredBatch
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import SUBJECTS
from perdure_contracts.streams import RECORD


class Batches:
    """Nothing in the stream ever changes, so all that is learned of it can be kept."""

    def __init__(self, messages: Messages) -> None:
        self._messages = messages
        self._recent: dict[int, StoredBatch] = {}
        self._ends: list[tuple[int, int]] = [(0, 0)]
        """In order: the record's size after a message, and that message's sequence."""
        self._hashes: dict[int, bytes] = {}

    def remember(self, batch: StoredBatch) -> StoredBatch:
        self._recent.pop(batch.sequence, None)
        self._recent[batch.sequence] = batch
        if len(self._recent) > limits.RECORD_CACHED_BATCHES:
            del self._recent[next(iter(self._recent))]
        for end in ((batch.head.first, batch.sequence - 1), (batch.head.size, batch.sequence)):
            place = bisect.bisect_left(self._ends, end)
            if self._ends[place : place + 1] != [end]:
                self._ends.insert(place, end)
        if len(self._ends) > limits.RECORD_CACHED_PLACES:
            del self._ends[1:-1:2]
        return batch

    async def at(self, sequence: int) -> StoredBatch:
        if batch := self._recent.get(sequence):
            return self.remember(batch)
        find = partial(self._messages.next, RECORD, SUBJECTS, sequence - 1)
        stored = await self._messages.insist(find)
        if stored is None or stored.sequence != sequence:
            raise gone(sequence)
        return self.remember(StoredBatch(stored))

    async def holding(self, index: int) -> StoredBatch:
        """The entry must be in a batch that has been remembered, or before one."""
        guessing = True
        while True:
            place = bisect.bisect_left(self._ends, (index + 1, 0))
            (before, low), (after, high) = self._ends[place - 1 : place + 1]
            # By turns: a guess is right at once where batches are alike, and halving never slow.
            share = (index - before) / (after - before) if guessing else 0.5
            batch = await self.at(low + 1 + int(share * (high - low)))
            if batch.head.first <= index < batch.head.size:
                return batch
            guessing = not guessing

    async def hashes(self, indexes: Iterable[int]) -> dict[int, bytes]:
        """Proofs near the end of the record keep asking for the same few."""
        found = {}
        for index in indexes:
            hashes = self._hashes.pop(index, None) or (await self.holding(index)).hashes(index)
            found[index] = self._hashes[index] = hashes
            if len(self._hashes) > limits.RECORD_CACHED_PLACES:
                del self._hashes[next(iter(self._hashes))]
        return found


def gone(sequence: int) -> Refusal:
    detail = f"Message {sequence} of the stream {RECORD} has gone. Restore a backup."
    return Refusal(Code.INTERNAL, detail)
