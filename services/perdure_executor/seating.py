"""Rebuilds an agent in a worker: a shared one if it can, or else one of a few of its own."""

import asyncio
import logging
from collections.abc import AsyncIterator

from prometheus_client import Counter

from perdure._hosting import trees
from perdure._hosting.deployment import Deployment
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.entries import Create, Entry, Kept, Snapshot
from perdure_contracts.files import Change
from perdure_contracts.frames import BrokenChain
from perdure_contracts.worker import Turn
from perdure_executor import history
from perdure_executor.journal import Journal
from perdure_executor.scratch import Scratch
from perdure_executor.seat import NeedsFiles, NeedsOwnWorker, Seat, Unreadable
from perdure_executor.workers.homes import Home, Homes
from perdure_executor.workers.pool import Pool, Purpose

log = logging.getLogger(__name__)

_REPLAYS = Counter("perdure_replays", "Times that an agent was rebuilt from its log.")


class Seating:
    def __init__(self, storage: Storage, pool: Pool, scratch: Scratch) -> None:
        self._storage = storage
        self._pool = pool
        self._homes = Homes(pool, scratch)
        self._private = 0
        self._resting: dict[Seat, None] = {}
        """The private seats that are not in use right now, longest first."""
        self._changed = asyncio.Event()

    async def replay(
        self, journal: Journal, deployment: Deployment, *, alone: bool, follow: bool = True
    ) -> tuple[Seat, Turn]:
        """Rebuild the agent. With `follow`, the seat collects the entries that are added later."""
        _REPLAYS.inc()
        lineage = journal.lineage
        while True:
            unfed: list[Entry] = []
            entries = journal.history(lineage)
            if follow:
                journal.on_entry = unfed.append
            if journal.state.parked and journal.state.crashes:
                entries = _short_of(journal.state.last_event, entries)
            base = await _first_base(entries)
            try:
                return await self.restore(journal, deployment, base, entries, unfed, alone=alone)
            except NeedsFiles:
                deployment.uses_files.add(journal.agent.type)
            except NeedsOwnWorker:
                alone = True
            except Unreadable as error:
                if not isinstance(base, Snapshot) or base.barrier or base.index != lineage.base:
                    raise Unreadable(f"Its snapshot cannot be restored. {error}") from None
                log.warning("%s: snapshot %d is unreadable: %s", journal.agent, base.index, error)
                lineage = await history.earlier(self._storage, journal.agent, lineage)

    async def restore(
        self,
        journal: Journal,
        deployment: Deployment,
        base: Create | Snapshot,
        entries: AsyncIterator[Entry],
        unfed: list[Entry],
        *,
        alone: bool,
        upgrade: bool = False,
    ) -> tuple[Seat, Turn]:
        changes = None
        if isinstance(base, Snapshot):
            try:
                texts = {f: await journal.text(p) for f in base.PAYLOADS if (p := getattr(base, f))}
                changes = trees.CHANGES.validate_json(texts.pop("files", "[]"))
                Kept.model_validate_json(texts["kept"])
            except (BrokenChain, ValueError, KeyError) as error:
                raise Unreadable(f"Its stored form is damaged ({type(error).__name__}).") from None
            base = base.model_copy(update=texts | {"files": None})
        seat = await self._take(journal, deployment, changes or [], alone=alone or bool(changes))
        seat.unfed = unfed
        try:
            seat.begin_with(base, upgrade=upgrade)
            turn = await seat.replay(entries)
        except BaseException:
            self.give_up(seat)
            raise
        if (agent_type := journal.agent.type) in deployment.uses_files and not changes:
            cards = deployment.wallet(agent_type).cards
            self._homes.prepare(Purpose(deployment, "agents", agent_type, cards))
        return seat, turn

    def rest(self, seat: Seat) -> None:
        """Until `use`, the seat may be taken away. Its agent then replays into another."""
        if seat.files and not seat.left:
            self._resting[seat] = None
            self._changed.set()

    def use(self, seat: Seat) -> None:
        self._resting.pop(seat, None)

    def give_up(self, seat: Seat) -> None:
        if seat.left:
            return
        self.use(seat)
        seat.leave()
        if seat.files:
            self._free()
            self._homes.release(Home(seat.worker, seat.files))
        else:
            self._pool.release(seat.worker)

    async def _take(
        self, journal: Journal, deployment: Deployment, changes: list[Change], *, alone: bool
    ) -> Seat:
        agent = journal.agent
        initial = deployment.wallet(agent.type).cards
        if not alone and agent.type not in deployment.uses_files:
            worker = await self._pool.share(Purpose(deployment, "agents", agent.type, initial))
            return Seat(journal, deployment, worker, None)
        await self._make_room()
        self._private += 1
        # The kernel must allow whatever the agent was allowed at any point of its replay.
        widest = deployment.widest(agent.type, journal.state.ever_held)
        try:
            home = await self._homes.take(
                Purpose(deployment, "agents", agent.type, widest), changes
            )
        except BaseException:
            self._free()
            raise
        seat = Seat(journal, deployment, home.worker, home.files)
        seat.cards_known = len(widest) - len(initial)
        return seat

    async def _make_room(self) -> None:
        while self._private >= limits.PRIVATE_WORKERS:
            if self._resting:
                self.give_up(next(iter(self._resting)))
            else:
                self._changed.clear()
                await self._changed.wait()

    def _free(self) -> None:
        self._private -= 1
        self._changed.set()


async def _first_base(entries: AsyncIterator[Entry]) -> Create | Snapshot:
    async for entry in entries:
        if isinstance(entry, Create | Snapshot):
            return entry
    raise BrokenChain("it has no beginning")


async def _short_of(event: tuple[int, int], entries: AsyncIterator[Entry]) -> AsyncIterator[Entry]:
    """A parked agent is rebuilt up to the turn that kills its worker, so that it can be read."""
    async for entry in entries:
        if (entry.index, entry.at) == event:
            return
        yield entry
