"""Follows the newest frames of the shards that this executor owns in one stream.

The tail is how an owner learns of unfinished work, its own and an earlier owner's alike. A frame's
headers say when its agent is next due, so only headers are read, and only since a checkpoint.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Collection

from nats.aio.client import Client

from perdure_bus.headers import Seen, follow_headers
from perdure_bus.patience import Patience
from perdure_bus.storage import Storage
from perdure_contracts.problems import Refusal
from perdure_contracts.streams import Checkpoint, shard_subjects
from perdure_executor.agenda import Agenda

log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 5
_CHECKPOINT_LAG = 500
"""A shard's checkpoint is renewed once its stream has moved on by this many frames."""


class Tail:
    def __init__(
        self,
        nats: Client,
        storage: Storage,
        stream: str,
        agenda: Agenda,
        on_frame: Callable[[Seen], None],
    ) -> None:
        self._nats = nats
        self._checkpoints = storage.checkpoints
        self._stream = stream
        self._agenda = agenda
        self._on_frame = on_frame
        self._shards: dict[int, Checkpoint] = {}
        """Each as of its own sequence or of `_sequence`, whichever is later."""
        self._saved: dict[int, int] = {}
        self._sequence = 0

    async def follow(self, shards: Collection[int]) -> None:
        """Follow these shards, and no others, until cancelled."""
        await self._adopt(shards)
        if not shards:
            return
        subjects = [shard_subjects(shard) for shard in shards]
        frames = follow_headers(self._nats, self._stream, subjects, self._sequence)
        async with contextlib.aclosing(frames):
            # Until the tail is read, a checkpoint still lists work that has since been finished.
            while seen := await anext(frames):
                if self._note(seen) and seen.due is None:  # A shard that we kept had it due.
                    self._agenda.set(seen.subject, None)
            for checkpoint in self._shards.values():
                for subject, due in checkpoint.due.items():
                    self._agenda.set(subject, due)
            async for seen in frames:
                if seen and self._note(seen):
                    self._agenda.set(seen.subject, seen.due)

    async def keep_checkpoints(self) -> None:
        while True:
            await asyncio.sleep(_CHECKPOINT_SECONDS)
            for shard in list(self._shards):
                if shard in self._shards and self._sequence - self._saved[shard] >= _CHECKPOINT_LAG:
                    self._saved[shard] = self._sequence
                    await self._save(shard)

    async def _save(self, shard: int) -> None:
        try:
            await Patience()(self._checkpoints.put, str(shard), self._checkpoint(shard))
        except Refusal:  # The last one still holds, with more to read after it.
            log.warning("Shard %d has too many agents with work ahead for a checkpoint", shard)

    def _checkpoint(self, shard: int) -> Checkpoint:
        known = self._shards[shard]
        return Checkpoint(sequence=max(known.sequence, self._sequence), due=known.due)

    async def _adopt(self, shards: Collection[int]) -> None:
        new = [shard for shard in shards if shard not in self._shards]
        stored = await asyncio.gather(*(Patience()(self._checkpoints.get, str(n)) for n in new))
        kept = {shard: self._checkpoint(shard) for shard in shards if shard in self._shards}
        for shard in self._shards.keys() - kept.keys():
            for subject in self._shards[shard].due:
                self._agenda.set(subject, None)
        for shard, checkpoint in zip(new, stored, strict=True):
            kept[shard] = checkpoint or Checkpoint()
            self._saved[shard] = kept[shard].sequence
        self._shards = kept
        self._sequence = min((checkpoint.sequence for checkpoint in kept.values()), default=0)

    def _note(self, seen: Seen) -> bool:
        """False for a frame that its shard's checkpoint already covers."""
        self._sequence = seen.sequence
        checkpoint = self._shards[int(seen.subject.split(".")[1])]
        if seen.sequence <= checkpoint.sequence:
            return False
        if seen.due is None:
            checkpoint.due.pop(seen.subject, None)
        else:
            checkpoint.due[seen.subject] = seen.due
        self._on_frame(seen)
        return True
