"""Finds each agent a worker: a shared one if it can, or else one of a bounded number of its own."""

import asyncio

from perdure_contracts import limits
from perdure_executor.deployment import Deployment
from perdure_executor.journal import Journal
from perdure_executor.scratch import Scratch
from perdure_executor.seat import Seat
from perdure_executor.workers.pool import Pool, Purpose


class Seating:
    def __init__(self, pool: Pool, scratch: Scratch) -> None:
        self._pool = pool
        self._scratch = scratch
        self._private = 0
        self._resting: dict[Seat, None] = {}
        """The private seats that are not in use right now, longest first."""
        self._changed = asyncio.Event()

    async def take(self, journal: Journal, deployment: Deployment, *, alone: bool) -> Seat:
        agent = journal.agent
        purpose = Purpose(deployment, "agents", agent.type)
        if not alone and agent.type not in deployment.uses_files:
            return Seat(journal, await self._pool.share(purpose), None)
        await self._make_room()
        self._private += 1
        files = self._scratch.folder()
        try:
            await asyncio.to_thread(deployment.provision, agent.type, files)
            return Seat(journal, await self._pool.dedicate(purpose, agent, files), files)
        except BaseException:
            self._free()
            self._scratch.discard(files)
            raise

    def rest(self, seat: Seat) -> None:
        """Until `use`, the seat may be taken away. Its agent then replays into another."""
        if seat.files:
            self._resting[seat] = None
            self._changed.set()

    def use(self, seat: Seat) -> bool:
        """Whether the seat is still there."""
        self._resting.pop(seat, None)
        return seat.worker.alive and not seat.left

    def give_up(self, seat: Seat) -> None:
        if seat.left:
            return
        self._resting.pop(seat, None)
        seat.leave()
        self._pool.release(seat.worker)
        if seat.files:
            self._free()
            self._scratch.discard(seat.files, after=seat.worker.exited)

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
