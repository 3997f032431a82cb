"""One agent's log, as its owner writes it.

Adding an entry never waits, so the agent can run ahead and several entries share a frame. In
return, whatever would be seen outside first waits for `committed`.
"""

import asyncio
import heapq
import itertools
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple, TypeVar

from prometheus_client import Counter

from perdure_bus.logstore import Superseded
from perdure_bus.patience import Patience
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import Instant, now
from perdure_contracts.entries import Claim, Entry
from perdure_contracts.frames import (
    DUE_HEADER,
    HASH_HEADER,
    WRITER_HEADER,
    Head,
    encode_entry,
    encode_frame,
    frame_hash,
)
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Blob, Payload, exceeds
from perdure_replay.state import AgentState

AnyEntry = TypeVar("AnyEntry", bound=Entry)

_FRAMES = Counter("perdure_frames_appended", "Frames that this executor has appended.")
_LINGER_SECONDS = 0.005
"""How long an entry waits for others to share its frame, when nothing asks for a flush."""


class _Unsent(NamedTuple):
    entry: Entry
    encoded: bytes
    due: Instant | None
    blobs: dict[str, bytes]


class Journal:
    def __init__(self, storage: Storage, agent: AgentId, executor: str) -> None:
        self.agent = agent
        self.state = AgentState()
        """It includes the entries that are not yet acknowledged."""
        self.head = Head()
        self.on_entry: Callable[[Entry], None] | None = None
        self._storage = storage
        self._executor = executor
        self._unsent: deque[_Unsent] = deque()
        self._waiters: list[tuple[int, int, asyncio.Future[None]]] = []
        self._order = itertools.count()
        self._flushing = asyncio.Event()
        self._linger: asyncio.TimerHandle | None = None
        self._closed: Exception | None = None

    async def load(self) -> None:
        async for head, entries in self._storage.logs.read(self.agent, self.head):
            for entry in entries:
                self.state.apply(entry)
            self.head = head

    def history(self) -> AsyncIterator[Entry]:
        """Every entry so far. Those added from now on go to `on_entry`."""
        stored, unsent = self.head.length, [each.entry for each in self._unsent]

        async def read() -> AsyncIterator[Entry]:
            if stored:
                async for head, entries in self._storage.logs.read(self.agent):
                    for entry in entries:
                        yield entry
                    if head.length >= stored:
                        break
            for entry in unsent:
                yield entry

        return read()

    def add(self, entry: AnyEntry) -> AnyEntry:
        """Give the entry its index and time, and move its large values to blobs."""
        if self._closed:
            raise self._closed
        state = self.state
        if state.claimed_by != self._executor and not isinstance(entry, Claim):
            self.add(Claim(executor=self._executor))
        entry.index, entry.at = state.length, max(now(), state.clock)
        blobs = {}
        for field in entry.PAYLOADS:
            if isinstance(text := getattr(entry, field), str) and exceeds(
                text, limits.INLINE_BYTES
            ):
                blob = Blob.of(data := text.encode())
                blobs[blob.sha256] = data
                setattr(entry, field, blob)
        state.apply(entry)
        self._unsent.append(_Unsent(entry, encode_entry(entry), state.due, blobs))
        if self.on_entry:
            self.on_entry(entry)
        if self._linger is None:
            self._linger = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.flush)
        return entry

    async def text(self, payload: Payload) -> str:
        if isinstance(payload, str):
            return payload
        for unsent in self._unsent:
            if payload.sha256 in unsent.blobs:
                return unsent.blobs[payload.sha256].decode()
        return await Patience()(self._storage.blobs.text, payload)

    def flush(self) -> None:
        if self._linger:
            self._linger.cancel()
            self._linger = None
        if self._unsent:
            self._flushing.set()

    async def committed(self) -> None:
        """Wait until every entry so far is acknowledged."""
        self.flush()
        await self.acknowledged(self.state.length - 1)

    async def acknowledged(self, index: int) -> None:
        if index < self.head.length:
            return
        if self._closed:
            raise self._closed
        waiter = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiters, (index, next(self._order), waiter))
        await waiter

    async def confirm(self) -> None:
        """Make sure that nobody else has appended, so that what this copy knows is not stale."""
        last = await self._storage.logs.last_sequence(self.agent)
        await self.committed()
        if last > self.head.sequence:
            raise Superseded(str(self.agent))

    async def write(self) -> None:
        """Append frames as they are flushed, until an append is refused."""
        while True:
            await self._flushing.wait()
            self._flushing.clear()
            await self._append(self._next_frame())
            while self._waiters and self._waiters[0][0] < self.head.length:
                if not (waiter := heapq.heappop(self._waiters)[2]).done():
                    waiter.set_result(None)

    def close(self, reason: Exception) -> None:
        self._closed = reason
        self.flush()
        for _, _, waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(reason)

    def _next_frame(self) -> list[_Unsent]:
        frame: list[_Unsent] = []
        size = 0
        for unsent in self._unsent:
            if frame and (size + len(unsent.encoded) > limits.FRAME_BYTES):
                self._flushing.set()
                break
            frame.append(unsent)
            size += len(unsent.encoded)
        return frame

    async def _append(self, frame: list[_Unsent]) -> None:
        if not frame:
            return
        for unsent in frame:
            for data in unsent.blobs.values():
                await Patience()(self._storage.blobs.put, data)
        body = encode_frame(self.head.hash, [unsent.encoded for unsent in frame])
        headers = {HASH_HEADER: frame_hash(body), WRITER_HEADER: self._executor}
        if (due := frame[-1].due) is not None:
            headers[DUE_HEADER] = str(due)
        sequence = await self._storage.logs.append(self.agent, self.head.sequence, body, headers)
        self.head = Head(sequence, headers[HASH_HEADER], self.head.length + len(frame))
        for _ in frame:
            self._unsent.popleft()
        _FRAMES.inc()
