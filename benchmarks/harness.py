"""A scratch stack, driven over NATS as the gateway drives it, to leave HTTP out."""

import asyncio
import contextlib
import json
import os
import tempfile
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import psutil

from perdure._api import Api
from perdure_bus.roster import Roster
from perdure_cli.app_folder import read_app
from perdure_cli.stack import LocalStack
from perdure_cli.stack.home import Home
from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.names import AgentId


class Bench:
    def __init__(self, stack: LocalStack, roster: Roster) -> None:
        self._stack = stack
        self._roster = roster

    async def invoke(self, agent: str, method: str, *, wait: bool = True, **args: object) -> Any:
        target = AgentId.parse(f"bench/{agent}")
        request = api.InvokeRequest(
            agent=str(target),
            key=uuid.uuid4().hex,
            method=method,
            args=json.dumps(args),
            caller="bench",
            wait=limits.LONG_POLL_SECONDS if wait else 0,
        )
        while True:
            progress = await self._roster.ask(target, api.INVOKE, request, request.wait)
            if progress.finished:
                assert progress.finished.error is None, progress.finished.error
                return json.loads(str(progress.finished.result))
            if not wait:
                return None

    async def unload(self, agent: str) -> None:
        """The next request must then recover the agent from its log."""
        target = AgentId.parse(f"bench/{agent}")
        for endpoint in (api.INTERRUPT, api.RESUME):
            await self._roster.ask(
                target, endpoint, api.ControlRequest(agent=str(target), by="bench")
            )

    def megabytes(self, role: str) -> float:
        """The proportional set size of a service's processes and all their children."""
        status = self._stack.status()
        assert status
        total = 0
        for parent in (psutil.Process(each.pid) for each in status.processes if each.role == role):
            for process in (parent, *parent.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    total += process.memory_full_info().pss
        return total / 1e6


async def in_parallel(count: int, callers: int, work: Callable[[int], Awaitable[object]]) -> None:
    numbers = iter(range(count))

    async def caller() -> None:
        for number in numbers:
            await work(number)

    await asyncio.gather(*(caller() for _ in range(callers)))


@contextlib.asynccontextmanager
async def scratch_stack() -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder:
        stack = LocalStack(Path(folder, "home"))
        try:
            await asyncio.to_thread(stack.up, owner_pid=os.getpid())
            connection, home = stack.connection(), Home(stack.home)
            async with Api(connection.url, connection.token) as gateway:
                await gateway.deploy(read_app(Path(__file__).parent / "app"))
            async with home.nats_access().connect() as client:
                roster = Roster(client)
                await roster.open()
                yield Bench(stack, roster)
        finally:
            await asyncio.to_thread(stack.down)
