"""What has been unloaded is freed. The executor runs here, so its objects can be seen."""

import asyncio
import contextlib
import gc
import json
import subprocess
import sys
import weakref

import pytest

from perdure_bus.policy import PolicyFollower
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.executor_api import DeployRequest, InvokeRequest
from perdure_contracts.names import AgentId
from perdure_executor.backlog import Backlog
from perdure_executor.deployments import Deployments
from perdure_executor.node import Node
from perdure_executor.requests.invoking import invoke
from perdure_executor.residents import Residents
from perdure_executor.scratch import Scratch
from perdure_executor.seating import Seating
from perdure_executor.settings import ExecutorSettings
from perdure_executor.workers.forks import ForkServer
from perdure_executor.workers.pool import Pool
from perdure_gate.bundles import pack
from perdure_ledger.key_files import new_key
from perdure_ledger.signing import signer_of
from perdure_oplog.provision import provision
from tests.support.apps import unique
from tests.support.waiting import eventually

MANIFEST = b"{app: hotel, modules: [hotel], agents: {Guest: {tools: {ring: {}}}}}"
CODE = b"""
import gc
import weakref

import perdure

guests = weakref.WeakSet()


@perdure.tool
async def ring() -> str:
    return "rung"


@perdure.agent
class Guest:
    async def stay(self) -> str:
        guests.add(self)
        return await ring()

    async def count(self) -> int:
        gc.collect()
        return len(guests)
"""

# Each round is an agent that is in memory for a while, and whose parts refer to each other.
ROUNDS = """
import weakref
from collections import deque

from perdure_bus.service import tune_collector


class Agent:
    def __init__(self):
        self.parts = [[self] for _ in range(200)]


tune_collector()
loaded, alive, most = deque(maxlen=250), weakref.WeakSet(), 0
for _ in range(5000):
    loaded.append(Agent())
    alive.add(loaded[-1])
    most = max(most, len(alive))
print(most)
"""


@pytest.fixture
async def node(nats, tmp_path):
    await provision(nats, 1, 1)
    storage, settings = (
        await Storage.open(nats),
        ExecutorSettings.model_construct(work_dir=tmp_path),
    )
    with (
        contextlib.closing(Scratch(tmp_path, "executor-1")) as scratch,
        contextlib.closing(Pool(ForkServer(), settings, frozenset(), scratch)) as pool,
    ):
        deployments = Deployments(storage, pool, scratch)
        bundle = await storage.blobs.put(pack({"perdure.yaml": MANIFEST, "hotel.py": CODE}))
        await deployments.deploy(DeployRequest(bundle=bundle))
        yield Node(
            id="executor-1",
            settings=settings,
            nats=nats,
            storage=storage,
            policy=PolicyFollower(storage, signer_of(new_key()).public_key),
            spawn=asyncio.create_task,
            scratch=scratch,
            pool=pool,
            seating=Seating(storage, pool, scratch),
            deployments=deployments,
            backlog=Backlog(limits.BACKLOG_BYTES),
            **dict.fromkeys(["redactors", "roster", "vault", "egress"]),
        )


@contextlib.asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def call(residents, agent, method):
    request = InvokeRequest(
        agent=agent, key=unique(), method=method, args="{}", caller="test", wait=1
    )

    async def finished():
        return (await invoke(residents, request)).finished

    return json.loads((await eventually(finished, f"{method}() of {agent}")).result)


async def parts_of(residents, agent):
    async with residents.visit(AgentId.parse(agent)) as resident:
        driver, journal = resident.driver, resident.journal
        return [resident, journal, driver, driver.calls, driver._seat]


async def test_unloaded_agents_and_unused_workers_are_freed(node, monkeypatch):
    residents, kept = Residents(node, owns=lambda _: True), weakref.WeakSet()

    def all_freed():
        gc.collect()
        return not kept

    for agent in ("hotel/Guest/a", "hotel/Guest/b", "hotel/Guest/c"):
        assert await call(residents, agent, "stay") == "rung"
        kept.update(await parts_of(residents, agent))
    assert await call(residents, "hotel/Guest/a", "count") == 3
    assert len(kept) == 15

    monkeypatch.setattr(limits, "AGENT_IDLE_SECONDS", 0)
    async with running(residents.unload_idle()):
        await eventually(lambda: not residents._residents, "the agents to be unloaded")
        await eventually(all_freed, "the executor to free its agents")
    assert await call(residents, "hotel/Guest/d", "count") == 0

    kept.add((await parts_of(residents, "hotel/Guest/d"))[-1].worker)
    monkeypatch.setattr(limits, "WORKER_IDLE_SECONDS", 0.1)
    async with running(residents.unload_idle()), running(node.pool.end_unused()):
        await eventually(lambda: not node.pool._shared, "the workers to be ended")
        await eventually(all_freed, "the executor to free its worker")


def test_a_service_collects_them_before_they_pile_up():
    done = subprocess.run([sys.executable, "-c", ROUNDS], capture_output=True, check=True)
    assert int(done.stdout) < 1400  # 851, and 1,935 with the default for older generations.
