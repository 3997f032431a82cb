"""One agent's log, as its owner writes it.

Adding an entry never waits, so the agent can run ahead and several entries share a frame. In
return, whatever would be seen outside first waits for `committed`.
"""

import asyncio
import heapq
import itertools
import logging
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import NamedTuple, TypeVar

from prometheus_client import Counter
from pydantic import ValidationError

from perdure_bus.logstore import Superseded
from perdure_bus.patience import Patience
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import Instant, now
from perdure_contracts.entries import Claim, Create, Entry, Fork, Revert, Snapshot
from perdure_contracts.frames import (
    DUE_HEADER,
    HASH_HEADER,
    WRITER_HEADER,
    BrokenChain,
    Head,
    Lineage,
    encode_entry,
    encode_frame,
    frame_hash,
)
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Blob, Payload, exceeds
from perdure_executor import history
from perdure_executor.history import JustRead
from perdure_executor.margin import Margin
from perdure_replay import transitions
from perdure_replay.state import AgentState

log = logging.getLogger(__name__)

AnyEntry = TypeVar("AnyEntry", bound=Entry)

_FRAMES = Counter("perdure_frames_appended", "Frames that this executor has appended.")
_LINGER_SECONDS = 0.005
"""How long an entry waits for others to share its frame, when nothing asks for a flush."""
_BASES = {"snapshot", "fork", "delete"}


class Unsent(NamedTuple):
    entry: Entry
    encoded: bytes
    due: Instant | None
    blobs: dict[str, bytes]
    is_base: bool


class Journal:
    durable = True

    def __init__(
        self, storage: Storage, agent: AgentId, executor: str, just_read: JustRead | None = None
    ) -> None:
        self.agent = agent
        self.state = AgentState()
        """With `length`, it includes the entries that are not yet acknowledged."""
        self.length = 0
        self.head = Head()
        self.lineage = Lineage()
        self.margin = Margin()
        self.on_entry: Callable[[Entry], None] | None = None
        self._storage = storage
        self._executor = executor
        self._just_read = just_read or JustRead()
        self._loaded_after = -math.inf
        self._loaded: tuple[Lineage, Head] | None = None
        self.writer: str | None = None
        """The executor that claimed the log last."""
        self._clock: Instant = 0
        self._unsent: deque[Unsent] = deque()
        self._waiters: list[tuple[int, int, asyncio.Future[None]]] = []
        self._order = itertools.count()
        self._flushing = asyncio.Event()
        self._linger: asyncio.TimerHandle | None = None
        self._closed: Exception | None = None

    # Reading

    async def load(self) -> None:
        logs, asked = self._storage.logs, time.monotonic()
        if (newest := await logs.newest(self.agent)) is None:
            return
        last, lineage = newest
        self.lineage = lineage
        while not await self._fold(lineage, last):
            lineage = await history.earlier(self._storage, self.agent, lineage)
        self.length, self._loaded = self.head.length, (lineage, self.head)
        self._loaded_after = asked
        reached = self.head.sequence
        if reached != last and await logs.lineage(self.agent, reached) != self.lineage:
            raise Superseded(str(self.agent))  # Another executor rebased it while we read.

    async def _fold(self, lineage: Lineage, last: int) -> bool:
        """False if the snapshot that the lineage begins with is unreadable."""
        state = self.state = AgentState()
        self._just_read.begin(self)
        async for head, entries in history.read(self._storage, self.agent, lineage, last):
            self.head = head
            self._just_read.add(self, entries)
            for entry in entries:
                if state.created is None and isinstance(entry, Snapshot):
                    if not await self._begin_with(entry, own=entry.index == lineage.base):
                        return False
                    continue
                if entry.kind == "claim":
                    self.writer = entry.executor
                self._clock = entry.at
                transitions.apply(state, entry)
        return True

    async def _begin_with(self, snapshot: Snapshot, *, own: bool) -> bool:
        try:
            kept = await self.text(snapshot.kept)
            transitions.apply(self.state, snapshot.model_copy(update={"kept": kept}))
        except (BrokenChain, ValidationError) as error:
            if snapshot.barrier or not own:
                raise BrokenChain(f"its only usable snapshot cannot be read ({error})") from None
            log.warning("%s: the snapshot at entry %d is unreadable", self.agent, snapshot.index)
            return False
        self._clock = snapshot.at
        return True

    def history(self, lineage: Lineage | None = None) -> AsyncIterator[Entry]:
        """The entries that count, so far. Those added from now on go to `on_entry`."""
        lineage, unsent = lineage or self.lineage, [each.entry for each in self._unsent]
        known = self._just_read.take(self)
        if known is not None and self._loaded == (lineage, self.head):
            return _chained(None, known + unsent)
        return _chained(self._stored(lineage, self.head), unsent)

    async def _stored(self, lineage: Lineage, end: Head) -> AsyncIterator[Entry]:
        if end.length:
            frames = history.read(self._storage, self.agent, lineage, end.sequence)
            async for head, entries in frames:
                for entry in entries:
                    yield entry
                if head.length >= end.length:
                    return

    async def text(self, payload: Payload) -> str:
        if isinstance(payload, str):
            return payload
        for unsent in self._pending():
            if payload.sha256 in unsent.blobs:
                return unsent.blobs[payload.sha256].decode()
        return await Patience()(self._storage.blobs.text, payload)

    def _pending(self) -> Iterable[Unsent]:
        return self._unsent

    # Writing

    def add(self, entry: AnyEntry) -> AnyEntry:
        """Give the entry its index and time, and move its large values to blobs."""
        if self._closed:
            raise self._closed
        if self.writer != self._executor:
            self.writer = self._executor
            self.add(Claim(executor=self._executor))
        entry.index, self.length = self.length, self.length + 1
        entry.at = self._clock = max(now(), self._clock)
        blobs = {}
        for field in entry.PAYLOADS:
            if isinstance(text := getattr(entry, field), str) and exceeds(
                text, limits.INLINE_BYTES
            ):
                blob = Blob.of(data := text.encode())
                blobs[blob.sha256] = data
                setattr(entry, field, blob)
        state = self.state
        is_base = entry.kind in _BASES or (state.deleted and isinstance(entry, Create))
        transitions.apply(state, entry)
        self._unsent.append(Unsent(entry, encode_entry(entry), state.due, blobs, is_base))
        if self.on_entry:
            self.on_entry(entry)
        if self._linger is None:
            self._linger = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.flush)
        return entry

    def branch(self, entry: Revert | Fork, past: AgentState, lineage: Lineage) -> None:
        """Go on from another state, which `lineage` leads to. Nothing may be unsent."""
        assert not self._unsent
        self.state = past
        self.add(entry)
        if isinstance(entry, Revert):
            # The claim, if this needed one, is skipped with the rest.
            self.lineage = lineage.model_copy(
                update={"skips": (*lineage.skips, (entry.to, entry.index))}
            )

    def flush(self) -> None:
        if self._linger:
            self._linger.cancel()
            self._linger = None
        if self._unsent:
            self._flushing.set()

    async def committed(self) -> None:
        """Wait until every entry so far is acknowledged."""
        self.flush()
        await self.acknowledged(self.length - 1)

    async def acknowledged(self, index: int) -> None:
        if index < self.head.length:
            return
        if self._closed:
            raise self._closed
        waiter = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiters, (index, next(self._order), waiter))
        await waiter

    async def confirm(self, since: float = math.inf) -> None:
        """Make sure that nobody else has appended, so that what this copy knows is not stale.

        `since` is when the request arrived. A load that began after that has asked the leader.
        """
        is_fresh = self._loaded_after > since
        last = 0 if is_fresh else await self._storage.logs.last_sequence(self.agent)
        await self.committed()
        if last > self.head.sequence:
            raise Superseded(str(self.agent))

    async def write(self) -> None:
        """Append frames as they are flushed, until an append is refused."""
        while True:
            await self._flushing.wait()
            self._flushing.clear()
            if frame := self._next_frame():
                await self._append(frame)
                for _ in frame:
                    self._unsent.popleft()
            while self._waiters and self._waiters[0][0] < self.head.length:
                if not (waiter := heapq.heappop(self._waiters)[2]).done():
                    waiter.set_result(None)

    def close(self, reason: Exception) -> None:
        self._closed = reason
        self._just_read.take(self)
        self.flush()
        for _, _, waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(reason)

    def _next_frame(self) -> list[Unsent]:
        frame: list[Unsent] = []
        size = 0
        for unsent in self._unsent:
            size += len(unsent.encoded) + self.margin.weight(unsent.entry)
            if frame and size > limits.FRAME_BYTES:
                self._flushing.set()
                break
            frame.append(unsent)
        return frame

    async def _append(self, frame: list[Unsent]) -> None:
        await self._put_blobs(frame)
        lineage = self.lineage
        for unsent in frame:
            if unsent.is_base:
                lineage = Lineage(base=unsent.entry.index, start=self.head)
        stated = lineage if lineage.base or lineage.skips else None
        encoded = [unsent.encoded for unsent in frame]
        margin = self.margin.glosses(unsent.entry for unsent in frame)
        body = encode_frame(self.head.hash, encoded, stated, margin=margin)
        headers = {HASH_HEADER: frame_hash(body), WRITER_HEADER: self._executor}
        if (due := frame[-1].due) is not None:
            headers[DUE_HEADER] = str(due)
        sequence = await self._storage.logs.append(self.agent, self.head.sequence, body, headers)
        self.head = Head(sequence, headers[HASH_HEADER], self.head.length + len(frame))
        self.lineage = lineage
        _FRAMES.inc()

    async def _put_blobs(self, frame: list[Unsent]) -> None:
        for unsent in frame:
            for data in unsent.blobs.values():
                await Patience()(self._storage.blobs.put, data)


async def _chained(first: AsyncIterator[Entry] | None, rest: list[Entry]) -> AsyncIterator[Entry]:
    if first:
        async for entry in first:
            yield entry
    for entry in rest:
        yield entry
