"""Keeping the record level with the streams that it is derived from.

Any replica may, and the log's compare-and-set keeps them from doing so twice. To spare them the
work, one that sees another at it stands by, until messages have waited for a while.
"""

import asyncio
import heapq
import time
from operator import itemgetter

from prometheus_client import Gauge

from perdure_bus.bell import Bell, hear
from perdure_bus.faults import Fault
from perdure_bus.messages import from_leader
from perdure_bus.pace import Pace
from perdure_bus.storage import Storage
from perdure_contracts import limits, streams
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import Position
from perdure_gate.events import Body
from perdure_ledger.sequencing import Draft
from perdure_record.cleaning import Cleaner, fit
from perdure_record.log import Addition, Log, Tip
from perdure_record.sources.holds import Holds
from perdure_record.sources.logs import Archived, Frames
from perdure_record.sources.machines import Machines
from perdure_record.sources.people import People
from perdure_record.sources.source import Harvest, Room, Source
from perdure_record.sources.workspace import Deployments, PolicyChanges, Secrets, Tokens

_START = Position()
_STALLED = Gauge("perdure_record_stalled", "Streams that this replica cannot record at present.")


class Recorder:
    def __init__(self, storage: Storage, log: Log, cleaner: Cleaner, policy_key: str) -> None:
        self._storage = storage
        self._log = log
        self._cleaner = cleaner
        self._archive = Archived(storage)
        self._secrets = Secrets(storage)
        self._logs: list[Source] = [Frames(storage, s) for s in storage.layout.shards_by_stream()]
        self._others: list[Source] = [
            PolicyChanges(storage, policy_key),
            Tokens(storage),
            Machines(storage),
            People(storage),
            self._secrets,
            Deployments(storage, streams.REVISIONS),
            Deployments(storage, streams.APPS),
            Holds(storage, streams.HOLDS),
            Frames(storage, streams.AUDIT),
        ]
        self._fault = Fault("Nothing is being recorded.")
        self._faults = {
            source.stream: Fault(f"The stream {source.stream} is not being recorded.")
            for source in (self._archive, *self._others, *self._logs)
        }
        self._wanted = Bell()
        self.pace = Pace(limits.RECORD_LOOK_SECONDS)
        self._rounds = 0
        self._share = 1
        """A batch takes one over this of its usual room, after one that came out too large."""
        self._watched: tuple[dict[str, Position], float] | None = None
        """The positions that another replica had reached, and since when messages have waited."""
        self._has_tried = False

    async def keep(self) -> None:
        while True:
            wanted, is_busy = self._wanted.next, False
            with self._fault.caught():
                is_busy = await self._round()
            faults = sum(bool(fault.detail) for fault in self._faults.values())
            _STALLED.set(len(self._faults) if self._fault.detail else faults)
            if not is_busy:
                await hear(wanted, self.pace.seconds)

    async def level(self, deadline: float) -> bool:
        """Wait until the record holds all that has happened so far. False at the deadline."""
        sources = [*self._others, *self._logs]
        ends = dict(zip(sources, await asyncio.gather(*map(self._end, sources)), strict=True))
        await self._log.refresh()
        while True:
            grown = self._log.grown.next
            ends = {source: end for source, end in ends.items() if await self._lacks(source, end)}
            if not ends or self._fault.detail or time.monotonic() >= deadline:
                return not ends
            self._wanted.ring()
            await hear(grown, limits.RECORD_LOOK_SECONDS / 4)

    async def _end(self, source: Source) -> int:
        return from_leader(await self._storage.jetstream.stream_info(source.stream)).state.last_seq

    async def _lacks(self, source: Source, end: int) -> bool:
        after = self._log.positions.get(source.stream, _START).sequence
        if after >= end:
            return False
        waiting = await self._storage.messages.next(source.stream, ">", after)
        return waiting is not None and waiting.sequence <= end

    async def _round(self) -> bool:
        """Record one batch. Return whether to go on at once."""
        tip = await self._log.refresh()
        await self._log.rotate()
        positions = self._log.positions
        sources = await self._waiting(positions)
        if not sources:
            self._watched = None
            await self._tidy(positions)
            return False
        self.pace.stir()
        if self._stands_by(tip, positions):
            return False
        room = Room(limits.RECORD_BATCH_ENTRIES, limits.RECORD_INTAKE_BYTES // self._share)
        harvests: dict[str, Harvest] = {}
        for source in sources:
            harvest = Harvest(before := positions.get(source.stream, _START), room)
            with self._faults[source.stream].caught():
                await source.gather(harvest)
                if harvest.position != before:
                    harvests[source.stream] = harvest
        if not harvests:
            return False
        # In a fixed order, since a revision is stored and activated at one instant.
        found = (harvests[stream].bodies for stream in self._faults if stream in harvests)
        events = heapq.merge(*found, key=itemgetter("at"))
        bodies = await self._cleaner.bodies(list(events), hurry=room.is_full)
        moved = {stream: harvest.position for stream, harvest in harvests.items()}
        await self._append(bodies, positions, moved)
        if not room.is_full and len(harvests) == len(sources) and self._archive not in sources:
            await self._tidy(positions)
        return room.is_full or self._archive in sources

    async def _tidy(self, positions: dict[str, Position]) -> None:
        """For when all that had happened by these positions is in the record."""
        recorded = positions.get(self._secrets.stream, _START).sequence
        await self._secrets.forget_earlier_values(recorded)

    async def _waiting(self, positions: dict[str, Position]) -> list[Source]:
        """The sources that have something new. Under a backlog, each takes its turn to be first."""
        archive, logs = self._archive, self._logs
        if not archive.is_over(positions) and await self._has_news(archive, positions):
            logs = [archive]
        sources = [*self._others, *logs]
        news = await asyncio.gather(*(self._has_news(source, positions) for source in sources))
        waiting = [source for source, has_news in zip(sources, news, strict=True) if has_news]
        self._rounds += 1
        first = self._rounds % (len(waiting) or 1)
        return waiting[first:] + waiting[:first]

    async def _has_news(self, source: Source, positions: dict[str, Position]) -> bool:
        return await source.peek(positions.get(source.stream, _START)) is not None

    def _stands_by(self, tip: Tip | None, positions: dict[str, Position]) -> bool:
        # One that has just started may well be the replacement of the last to read.
        is_new, self._has_tried = not self._has_tried, True
        if is_new or tip is None or tip.head.reader in ("", self._log.replica):
            return False
        if self._watched is None or self._watched[0] != positions:
            self._watched = positions, time.monotonic()
        return time.monotonic() - self._watched[1] < limits.RECORD_TAKE_OVER_SECONDS

    async def _append(
        self, bodies: list[Body], before: dict[str, Position], moved: dict[str, Position]
    ) -> None:
        async def missing(tip: Tip) -> Addition | None:
            is_missing = tip.head.positions == before
            return Addition([Draft(body) for body in bodies], moved) if is_missing else None

        try:
            await self._log.append(missing)
        except (Refusal, TypeError, ValueError) as error:
            if isinstance(error, Refusal) and error.code is not Code.TOO_LARGE:
                raise
            self._share = min(4 * self._share, limits.RECORD_INTAKE_BYTES)
            bodies = [fit(body) for body in bodies]
            await self._log.append(missing)
        self._share = 1
