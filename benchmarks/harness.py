"""A scratch stack, driven over NATS as the gateway drives it, to leave HTTP out."""

import argparse
import asyncio
import contextlib
import functools
import json
import os
import tempfile
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any

import psutil
import tenacity
import uvloop
from nats.aio.client import Client

from perdure._api import Api
from perdure_bus import rpc
from perdure_bus.patience import Patience
from perdure_bus.roster import Roster
from perdure_cli.app_folder import read_app
from perdure_cli.stack import LocalStack
from perdure_cli.stack.home import Home
from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.endpoints import Endpoint
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import LIST_AGENTS, AgentQuery


class Bench:
    def __init__(self, stack: LocalStack, nats: Client, roster: Roster) -> None:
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

    async def settled(self, executors: int) -> None:
        await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda count: count != executors),
            wait=tenacity.wait_fixed(0.1),
        )(lambda: min(len(self._roster.members), len(self.pids("executor"))))

    async def indexed(self) -> None:
        """A query waits for the index."""
        ask = functools.partial(rpc.ask, self._nats, LIST_AGENTS, AgentQuery(limit=1))
        await Patience()(ask)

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

    def megabytes(self, role: str) -> float:
        """The proportional set size."""
        return self._total(role, lambda process: process.memory_full_info().pss) / 1e6

    def cpu_seconds(self, role: str) -> float:
        return self._total(role, lambda process: sum(process.cpu_times()[:4]))

    def _total(self, role: str, measure: Callable[[psutil.Process], float]) -> float:
        """Over a service's processes and all their children."""
        total = 0.0
        for parent in map(psutil.Process, self.pids(role)):
            for process in (parent, *parent.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    total += measure(process)
        return total


def _invocation(agent: str, method: str, args: object, wait: float) -> api.InvokeRequest:
    return api.InvokeRequest(
        agent=f"bench/{agent}",
        key=uuid.uuid4().hex,
        method=method,
        args=json.dumps(args),
        caller="bench",
        wait=wait,
    )


async def in_parallel(count: int, callers: int, work: Callable[[int], Awaitable[object]]) -> None:
    numbers = iter(range(count))

    async def caller() -> None:
        for number in numbers:
            await work(number)

    await asyncio.gather(*(caller() for _ in range(callers)))


@contextlib.asynccontextmanager
async def scratch_stack(executors: int = 1) -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder:
        stack = LocalStack(Path(folder, "home"))
        try:
            await asyncio.to_thread(stack.up, executors, owner_pid=os.getpid())
            connection, home = stack.connection(), Home(stack.home)
            async with Api(connection.url, connection.token) as gateway:
                await gateway.deploy(read_app(Path(__file__).parent / "app"))
            async with home.nats_access().connect() as client:
                roster = Roster(client)
                await roster.open()
                keeping = asyncio.create_task(roster.keep())
                await (bench := Bench(stack, client, roster)).settled(executors)
                yield bench
                keeping.cancel()
        finally:
            await asyncio.to_thread(stack.down)


def main(description: str | None, *workloads: Callable[[int], Coroutine[Any, Any, None]]) -> None:
    by_name = {workload.__name__: workload for workload in workloads}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--only", choices=by_name, action="append")
    options = parser.parse_args()
    for name in options.only or by_name:
        print(f"{name}: {by_name[name].__doc__}", flush=True)
        uvloop.run(by_name[name](options.size))


def on_scratch_stack(
    workload: Callable[[Bench, int], Awaitable[None]],
) -> Callable[[int], Coroutine[Any, Any, None]]:
    @functools.wraps(workload)
    async def run(size: int) -> None:
        async with scratch_stack() as bench:
            await workload(bench, size)

    return run
