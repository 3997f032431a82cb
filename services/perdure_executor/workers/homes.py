"""Workers for one agent each, with its folder. A type that uses files has one started ahead."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from perdure_contracts import limits
from perdure_contracts.files import Change
from perdure_executor.scratch import Scratch
from perdure_executor.workers.pool import Pool, Purpose
from perdure_executor.workers.process import Worker


class Home(NamedTuple):
    worker: Worker
    files: Path


class Homes:
    def __init__(self, pool: Pool, scratch: Scratch) -> None:
        self._pool = pool
        self._scratch = scratch
        self._spares: dict[Purpose, asyncio.Task[Home]] = {}

    async def take(self, purpose: Purpose, changes: Sequence[Change]) -> Home:
        """With a new agent's files and these changes. Hand it back with `release`."""
        # The kernel's rules follow from the files that a worker starts with.
        if not changes and (spare := self._spares.get(purpose)) and spare.done():
            del self._spares[purpose]
            if home := _started(spare):
                if home.worker.alive:
                    return home
                self.release(home)
        return await self._start(purpose, changes)

    def release(self, home: Home) -> None:
        self._pool.release(home.worker)
        self._scratch.discard(home.files, after=home.worker.exited)

    def prepare(self, purpose: Purpose) -> None:
        """Start one that no agent has been in, for the next `take` that comes soon enough."""
        if purpose not in self._spares and len(self._spares) < limits.SPARE_WORKERS:
            spare = self._spares[purpose] = asyncio.create_task(self._start(purpose, ()))
            spare.add_done_callback(lambda _: self._keep_for_a_while(purpose, spare))

    def _keep_for_a_while(self, purpose: Purpose, spare: asyncio.Task[Home]) -> None:
        def end() -> None:
            if self._spares.get(purpose) is spare:
                del self._spares[purpose]
                if home := _started(spare):
                    self.release(home)

        spare.get_loop().call_later(limits.WORKER_IDLE_SECONDS if _started(spare) else 0, end)

    async def _start(self, purpose: Purpose, changes: Sequence[Change]) -> Home:
        files, provision = self._scratch.folder(), purpose.deployment.provision
        try:
            await asyncio.to_thread(provision, purpose.agent_type, files, changes, purpose.cards)
            return Home(await self._pool.dedicate(purpose, files=files), files)
        except BaseException:
            self._scratch.discard(files)
            raise


def _started(spare: asyncio.Task[Home]) -> Home | None:
    """If it failed, the agent that starts its own worker will meet the same fault, and tell."""
    return None if spare.cancelled() or spare.exception() else spare.result()
