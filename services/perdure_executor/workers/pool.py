"""Starts workers with the right authority, and shares those that can be shared."""

import asyncio
import time
from pathlib import Path
from typing import Literal, NamedTuple

from perdure._hosting.deployment import Deployment
from perdure_contracts import limits
from perdure_contracts.manifest import Card
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Failure
from perdure_contracts.worker import Done, Setup
from perdure_executor.scratch import Scratch
from perdure_executor.settings import ExecutorSettings
from perdure_executor.workers.forks import ForkServer
from perdure_executor.workers.process import Worker, WorkerLost
from perdure_sandbox.layers import Layer
from perdure_sandbox.worker import Confinement

# Agents can read a denial, so its words must not depend on whether their worker is shared.
_WHO = {"agents": "This {}", "tools": "A tool of {}", "definitions": "A module, on being imported,"}


class Purpose(NamedTuple):
    """What a worker is for. Those with an equal purpose have equal authority."""

    deployment: Deployment
    job: Literal["agents", "tools", "definitions"]
    agent_type: str = ""
    cards: tuple[Card, ...] = ()
    network: tuple[str, ...] = ()
    secrets: tuple[object, ...] = ()

    def __hash__(self) -> int:
        return hash(self[:3])  # Hashing the cards would take longer than all the rest.


class ImportFailed(WorkerLost):
    def __init__(self, error: Failure) -> None:
        super().__init__(f"could not import the app: {error.type}: {error.message}", shared=False)
        self.error = error


class _Lane:
    """A shared worker, from the moment that it is asked for."""

    def __init__(self, starting: asyncio.Task[Worker]) -> None:
        self._starting = starting
        self._waiting = 0

    @property
    def usable(self) -> bool:
        if not self._starting.done():
            return True
        if self._starting.cancelled() or self._starting.exception():
            return False
        return self._starting.result().alive and not self._starting.result().retired

    @property
    def load(self) -> int:
        return self._waiting + (self._starting.result().users if self._starting.done() else 0)

    def has_room(self, purpose: Purpose) -> bool:
        """A tool may need one of its worker's threads, and may be blocking its event loop."""
        blocked = self._starting.done() and self._starting.result().blocked
        return purpose.job != "tools" or (self.load < limits.TOOL_THREADS and not blocked)

    async def join(self) -> Worker:
        if self._starting.done():
            return self._starting.result()
        self._waiting += 1
        try:
            return await asyncio.shield(self._starting)
        finally:
            self._waiting -= 1


class Pool:
    def __init__(
        self,
        forks: ForkServer,
        settings: ExecutorSettings,
        layers: frozenset[Layer],
        scratch: Scratch,
    ) -> None:
        self._forks = forks
        self._forks.start()
        self._settings = settings
        self._layers = layers
        self._scratch = scratch
        self._shared: dict[Purpose, list[_Lane]] = {}
        self._unused_since: dict[Worker, float] = {}

    async def share(self, purpose: Purpose) -> Worker:
        """A worker with no files, which others use too. Hand it back with `release`."""
        lanes = self._shared.setdefault(purpose, [])
        if not (lanes and (lane := lanes[0]).usable and lane.has_room(purpose)):
            lane = self._other_lane(purpose, lanes)
        worker = await lane.join()
        worker.users += 1
        worker.shared = True
        return worker

    async def dedicate(
        self, purpose: Purpose, agent: AgentId | None = None, files: Path | None = None
    ) -> Worker:
        """A worker for one agent or one call. `release` ends it."""
        worker = await self._start(purpose, agent, files)
        worker.users, worker.retired = 1, True
        return worker

    def release(self, worker: Worker) -> None:
        worker.users -= 1
        if worker.users == 0 and worker.retired:
            worker.kill()
        elif worker.users == 0:
            self._unused_since[worker] = time.monotonic()

    async def end_unused(self) -> None:
        while True:
            await asyncio.sleep(limits.WORKER_IDLE_SECONDS / 10)
            self._sweep()

    def close(self) -> None:
        self._forks.close()

    def _sweep(self) -> None:
        for worker, since in list(self._unused_since.items()):
            if worker.users or time.monotonic() - since > limits.WORKER_IDLE_SECONDS:
                del self._unused_since[worker]
                if not worker.users:
                    worker.kill()
        # Each new set of cards, or version of a secret, is another purpose.
        for purpose, lanes in list(self._shared.items()):
            if not any(lane.usable for lane in lanes):
                del self._shared[purpose]

    def _other_lane(self, purpose: Purpose, lanes: list[_Lane]) -> _Lane:
        lanes[:] = [lane for lane in lanes if lane.usable]
        lane = next((lane for lane in lanes if lane.has_room(purpose)), None)
        if lane is None and len(lanes) < limits.SHARED_WORKERS:
            lanes.append(lane := _Lane(asyncio.create_task(self._start(purpose, None, None))))
        return lane or min(lanes, key=lambda lane: lane.load)

    async def _start(self, purpose: Purpose, agent: AgentId | None, files: Path | None) -> Worker:
        memory = self._settings.worker_memory_bytes
        worker = Worker(self._forks, memory_bytes=memory)
        folder = self._scratch.folder()
        self._scratch.discard(folder, after=worker.exited)
        try:
            await worker.connect()
            reply = await worker.ask(self._setup(purpose, agent, files, folder))
            if isinstance(reply, Done) and reply.result and reply.result.error:
                raise ImportFailed(reply.result.error)
        except BaseException:
            worker.kill()
            raise
        worker.patience = self._settings.turn_seconds
        worker.may_block = purpose.job == "tools"
        return worker

    def _setup(
        self, purpose: Purpose, agent: AgentId | None, files: Path | None, folder: Path
    ) -> Setup:
        deployment, agent_type = purpose.deployment, purpose.agent_type
        confinement = Confinement(
            layers=self._layers,
            app=deployment.manifest.app,
            agent_type=agent_type,
            cards=purpose.cards,
            who=_WHO[purpose.job].format(agent_type),
            role="agent" if purpose.job == "agents" else "tool",
            code=deployment.folder,
            files=files,
            scratch=folder,
            network=purpose.network,
            hidden=tuple(filter(None, (self._settings.work_dir, self._settings.home))),
            memory_bytes=self._settings.worker_memory_bytes,
        )
        return Setup(
            role="agents" if purpose.job == "agents" else "tools",
            confinement=confinement.model_dump_json(),
            modules=deployment.manifest.modules,
            env=deployment.environment(agent_type)
            | ({"PERDURE_AGENT_ID": str(agent)} if agent else {}),
            file_tools=deployment.file_tools(agent_type) if purpose.job == "agents" else (),
            initial_cards=deployment.wallet(agent_type).cards,
            check_reads=self._settings.check_reads,
        )
