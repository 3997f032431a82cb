"""A whole scratch stack with the starter rules, driven over NATS as the gateway drives it."""

import asyncio
import contextlib
import functools
import json
import os
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import tenacity
from nats.aio.client import Client

from benchmarks import usage
from perdure._api import Api
from perdure_bus import rpc
from perdure_bus.patience import Patience
from perdure_bus.roster import Roster
from perdure_cli.app_folder import read_app
from perdure_cli.stack import LocalStack
from perdure_cli.stack.home import Home
from perdure_cli.stack.postgres import Postgres
from perdure_contracts import executor_api as api
from perdure_contracts import limits, record_api
from perdure_contracts.endpoints import Endpoint
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import LIST_AGENTS, AgentQuery
from perdure_contracts.policy_api import APPLY_RULES, ApplyRules, RuleFile
from perdure_gate.starter import STARTER_RULES
from perdure_sandbox.layers import probe


class Bench:
    def __init__(self, stack: LocalStack, nats: Client, roster: Roster, executors: int) -> None:
        self._executors = executors
        self.connection = stack.connection()
        self._stack = stack
        self._nats = nats
        self._roster = roster

    async def invoke(self, agent: str, method: str, **args: object) -> Any:
        request = _invocation(agent, method, args, limits.LONG_POLL_SECONDS)
        return await self._finished(api.INVOKE, request)

    async def send(self, agent: str, method: str, **args: object) -> str:
        """The key of an invocation that nobody waits for."""
        request = _invocation(agent, method, args, 0)
        await self._roster.ask(AgentId.parse(request.agent), api.INVOKE, request)
        return request.key

    async def result(self, agent: str, key: str) -> Any:
        request = api.AwaitRequest(agent=f"bench/{agent}", key=key, wait=limits.LONG_POLL_SECONDS)
        return await self._finished(api.AWAIT, request)

    async def _finished(
        self, endpoint: Endpoint[Any, api.Progress], request: api.AwaitRequest
    ) -> Any:
        target = AgentId.parse(request.agent)
        while True:
            progress = await self._roster.ask(target, endpoint, request, request.wait)
            if progress.finished:
                assert progress.finished.error is None, progress.finished.error
                return json.loads(str(progress.finished.result))

    async def unload(self, agent: str) -> None:
        """The next request must then recover the agent from its log."""
        target = AgentId.parse(f"bench/{agent}")
        for endpoint in (api.INTERRUPT, api.RESUME):
            await self._roster.ask(
                target, endpoint, api.ControlRequest(agent=str(target), by="bench")
            )

    async def settled(self) -> None:
        """Until all the executors are there."""
        await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda count: count != self._executors),
            wait=tenacity.wait_fixed(0.1),
        )(lambda: min(len(self._roster.members), len(self.pids("executor"))))

    async def indexed(self) -> None:
        """A query waits for the index."""
        ask = functools.partial(rpc.ask, self._nats, LIST_AGENTS, AgentQuery(limit=1))
        await Patience()(ask)

    async def caught_up(self) -> None:
        """Until the index and the record hold every step so far. There must have been one."""
        await self.indexed()
        query = record_api.Query(tool="step", verdict="allow", limit=1)
        while not (
            page := await Patience()(rpc.ask, self._nats, record_api.SEARCH, query)
        ).is_current:
            pass
        assert page.entries, "The record holds no step that was allowed."
        assert page.entries[0].event["verdict"].get("revision"), "No rules judged that step."

    async def messages_during(self, work: Awaitable[object]) -> int:
        """All that cross NATS, replies included."""

        async def ignore(_: object) -> None:
            pass

        everything = await self._nats.subscribe(">", cb=ignore)
        await work
        await self._nats.flush()
        await everything.unsubscribe()
        return everything.delivered

    def pids(self, role: str) -> list[int]:
        status = self._stack.status()
        assert status
        return [each.pid for each in status.processes if each.role == role]

    def database_url(self) -> str:
        home = Home(self._stack.home)
        password, port = home.secrets().postgres_password, home.state().ports["postgres"]
        return f"postgresql://{Postgres.user}:{password}@127.0.0.1:{port}/postgres"

    def megabytes(self, role: str) -> float:
        return usage.megabytes(self.pids(role))

    def cpu_seconds(self, role: str) -> float:
        return usage.cpu_seconds(self.pids(role))


def _invocation(agent: str, method: str, args: object, wait: float) -> api.InvokeRequest:
    return api.InvokeRequest(
        agent=f"bench/{agent}",
        key=uuid.uuid4().hex,
        method=method,
        args=json.dumps(args),
        caller="bench",
        wait=wait,
    )


async def timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def in_parallel(count: int, callers: int, work: Callable[[int], Awaitable[object]]) -> None:
    numbers = iter(range(count))

    async def caller() -> None:
        for number in numbers:
            await work(number)

    await asyncio.gather(*(caller() for _ in range(callers)))


def layers() -> list[str]:
    """Those that this host can confine workers with. No executor here starts without them."""
    return [layer for layer, support in probe().items() if support.available]


@contextlib.asynccontextmanager
async def scratch_stack(executors: int = 1) -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder:
        stack = LocalStack(Path(folder, "home"))
        try:
            confined = {"PERDURE_LAYERS_REQUIRED": ",".join(layers())}
            await asyncio.to_thread(stack.up, executors, env=confined, owner_pid=os.getpid())
            connection, home = stack.connection(), Home(stack.home)
            async with Api(connection.url, connection.token) as gateway:
                await gateway.deploy(read_app(Path(__file__).parent / "app"))
            async with home.nats_access().connect() as client:
                rules = RuleFile(name="starter rules", text=STARTER_RULES.decode())
                await rpc.ask(client, APPLY_RULES, ApplyRules(by="bench", file=rules))
                roster = Roster(client)
                await roster.open()
                keeping = asyncio.create_task(roster.keep())
                await (bench := Bench(stack, client, roster, executors)).settled()
                yield bench
                keeping.cancel()
        finally:
            await asyncio.to_thread(stack.down)
