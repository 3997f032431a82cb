"""Keeping the index level with the streams.

Each stream's position is stored in the transaction that stores its rows, by compare-and-set. So a
kill loses and repeats nothing, and any number of replicas can feed one index. There is no consumer:
the indexer looks once a second, which makes for large batches, and at once when a query needs it.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from nats.js.api import RawStreamMsg
from nats.js.errors import NotFoundError
from prometheus_client import Counter, Gauge

from perdure_bus.bell import Bell, hear
from perdure_bus.faults import Fault
from perdure_bus.messages import Stored, from_leader
from perdure_bus.pace import Pace
from perdure_bus.patience import Patience
from perdure_bus.postgres import Connection, Database
from perdure_bus.storage import Storage
from perdure_contracts import limits, streams
from perdure_contracts.problems import Code, Refusal
from perdure_oplog.batch import AgentRow, Batch
from perdure_oplog.intake import agents_of, take
from perdure_oplog.rows import read_agents, write_batch, write_halts

log = logging.getLogger(__name__)

T = TypeVar("T")

_NOT_SET_UP = "The index is not set up yet."
_LOOK_SECONDS = 1
_HALTS = f"KV_{streams.HALTS}"
_HALTS_AT_ONCE = 100

_INDEXED = Counter("perdure_oplog_frames_indexed", "Frames that this replica put in the index.")
_LAG = Gauge("perdure_oplog_index_lag", "Messages in the streams that the index has yet to take.")

_LOCK = """
    SELECT began_at FROM positions WHERE (stream, identity, sequence) = ($1, $2, $3)
    FOR UPDATE SKIP LOCKED
"""
_ADVANCE = "UPDATE positions SET sequence = $2 WHERE stream = $1"


class Position(NamedTuple):
    identity: str
    sequence: int


Positions = dict[str, Position]
"""By stream."""


class _Behind(Refusal):
    def __init__(self, lag: int) -> None:
        detail = f"The index is catching up, with {lag} messages to go. Try again in a moment."
        super().__init__(Code.UNAVAILABLE, detail)


class Indexer:
    def __init__(self, database: Database, storage: Storage, *, tracing: bool) -> None:
        self.fault: str | None = _NOT_SET_UP
        """Why the index cannot be fed at present."""
        self._database = database
        self._tracing = tracing
        self._jetstream = storage.jetstream
        self._logs = storage.logs
        self._streams = [*storage.layout.shards_by_stream(), _HALTS]
        self._positions: Positions = {}
        self._fault = Fault("The index is not being fed.")
        self._wanted = Bell()
        self._pace = Pace(_LOOK_SECONDS)

    async def keep(self) -> None:
        """Feed the index without end. No fault here may take histories down with it."""
        while True:
            wanted, is_busy = self._wanted.next, False
            with self._fault.caught():
                is_busy = await self._feed()
            self.fault = self._fault.detail
            if self.fault:
                self._pace.stir()
            if not is_busy:
                await hear(wanted, self._pace.seconds)

    async def read(self, query: Callable[[Connection], Awaitable[T]]) -> T:
        """Run a query on an index that holds all that the streams held when it was asked."""
        ends = await self._ends()

        async def if_level(connection: Connection) -> T | _Behind:
            # In the query's own snapshot, since the index may be dropped at any moment.
            lag = _lag(await _stored_positions(connection), ends)
            return _Behind(lag) if lag else await query(connection)

        async def attempt() -> T:
            outcome = await self._database.read(if_level)
            if isinstance(outcome, _Behind):
                self._wanted.ring()
                raise outcome
            return outcome

        retry = Patience(limits.INDEX_WAIT_SECONDS, when=lambda error: isinstance(error, _Behind))
        return await retry(attempt)

    async def _feed(self) -> bool:
        """Take one batch from each stream that has any. Return whether to go on at once."""
        try:
            self._positions = await self._database.read(_stored_positions)
        except Refusal:
            _LAG.set(_lag(self._positions, await self._ends()))
            raise
        # Only now, or another replica could have moved a position past the end that we saw.
        ends = await self._ends()
        if not self._positions:
            await self._database.write(lambda connection: _begin_at_zero(connection, ends))
            return True
        if any(_is_foreign(place, ends.get(stream)) for stream, place in self._positions.items()):
            log.warning("The index was built from other streams than these, so it is built again")
            await self._database.clear()
            return True
        if self.fault == _NOT_SET_UP:
            self.fault = None  # A rebuild can take longer than anyone waits for a service to start.
        advanced = [
            await self._advance(stream, place, ends[stream])
            for stream, place in self._positions.items()
            if place != ends[stream]
        ]
        if advanced or self._tracing:
            self._pace.stir()
        lag = _lag(self._positions, ends)
        _LAG.set(lag)
        return lag > 0 and any(advanced)

    async def _advance(self, stream: str, place: Position, end: Position) -> bool:
        """Index a stream's next messages, unless another replica is first."""
        if stream != _HALTS and (frames := await self._logs.scan(stream, place.sequence)):
            reached = await self._index_frames(stream, place, frames)
        else:
            reached = await self._index_halts(stream, place, end)
        if reached is not None:
            self._positions[stream] = place._replace(sequence=reached)
        return reached is not None

    async def _index_frames(
        self, stream: str, place: Position, frames: Sequence[Stored]
    ) -> int | None:
        names = agents_of(frames)

        async def look(connection: Connection) -> tuple[int | None, dict[str, AgentRow]]:
            began_at = await connection.fetchval(_LOCK, stream, *place)
            return began_at, await read_agents(connection, names.values())

        began_at, agents = before = await self._database.write(look)
        if began_at is None:
            return None
        # What was in the streams before this index began has been traced by an earlier one.
        traced_after = began_at if self._tracing else None
        batch = Batch({name: row.copy() for name, row in agents.items()}, traced_after)
        # In no transaction, since PostgreSQL hangs up on one that waits, and NATS may be slow.
        reached = await take(batch, frames, names, self._logs)

        async def write(connection: Connection) -> bool:
            if await look(connection) != before:
                return False
            await write_batch(connection, batch)
            await connection.execute(_ADVANCE, stream, reached)
            return True

        if not await self._database.write(write):
            return None
        _INDEXED.inc(batch.frames)
        return reached

    async def _index_halts(self, stream: str, place: Position, end: Position) -> int | None:
        halts = await self._halts_after(place.sequence) if stream == _HALTS else []
        # If there are none, the stream's last messages were removed.
        reached = max((halt.seq or 0 for halt in halts), default=end.sequence)

        async def write(connection: Connection) -> int | None:
            if await connection.fetchval(_LOCK, stream, *place) is None:
                return None
            await write_halts(connection, halts)
            await connection.execute(_ADVANCE, stream, reached)
            return reached

        return await self._database.write(write)

    async def _halts_after(self, sequence: int) -> list[RawStreamMsg]:
        """One at a time and from the leader, since a bucket has no direct gets. Halts are rare."""
        changes: list[RawStreamMsg] = []
        with contextlib.suppress(NotFoundError):
            while len(changes) < _HALTS_AT_ONCE:
                changes.append(await self._jetstream.get_msg(_HALTS, sequence + 1, ">", next=True))
                sequence = changes[-1].seq or sequence
        return changes

    async def _ends(self) -> Positions:
        ends = await asyncio.gather(*map(self._end, self._streams))
        return dict(zip(self._streams, ends, strict=True))

    async def _end(self, stream: str) -> Position:
        info = from_leader(await self._jetstream.stream_info(stream))
        return Position((info.config.metadata or {}).get(streams.IDENTITY, ""), info.state.last_seq)


async def _stored_positions(connection: Connection) -> Positions:
    rows = await connection.fetch("SELECT stream, identity, sequence FROM positions")
    return {row["stream"]: Position(row["identity"], row["sequence"]) for row in rows}


async def _begin_at_zero(connection: Connection, ends: Positions) -> None:
    await connection.executemany(
        "INSERT INTO positions VALUES ($1, $2, 0, $3) ON CONFLICT DO NOTHING",
        [(stream, *end) for stream, end in ends.items()],
    )


def _is_foreign(place: Position, end: Position | None) -> bool:
    """Whether the stream was replaced, by a new one or by an earlier copy of itself."""
    return end is None or place.identity != end.identity or place.sequence > end.sequence


def _lag(positions: Positions, ends: Positions) -> int:
    lag = 0
    for stream, end in ends.items():
        place = positions.get(stream, Position(end.identity, 0))
        if place.identity == end.identity:
            lag += max(0, end.sequence - place.sequence)
        else:
            # Even if the new stream is empty, the old one's rows have yet to go.
            lag += max(1, end.sequence)
    return lag
