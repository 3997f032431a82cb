"""What a race needs of a runtime, and how it is had of perdure and of the floor."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from nats import connect

from benchmarks.harness import Bench
from benchmarks.peers.client import Connection
from perdure_cli import servers
from perdure_cli.stack.nats import Nats
from perdure_cli.stack.ports import Ports

OURS, NEW_AGENTS, FLOOR = "perdure", "perdure, a new agent each time", "The floor"
STEP_BYTES = 200
_FLOOR_STREAMS = 8

Invoke = Callable[..., Awaitable[None]]
"""`await invoke(steps, door=0)`. After those steps, one more knocks at the port `door`, if any."""


async def _nothing(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Runner:
    name: str
    caller: Callable[[], AbstractAsyncContextManager[Invoke]]
    pids: Callable[[], list[int]]
    """With their descendants, all of its processes."""
    workers: Callable[[], list[int]] = list
    """Those of them that run the app."""
    replace: Callable[[int], Awaitable[None]] = _nothing
    """Start a worker in place of this one, which was killed."""
    caught_up: Callable[[], Awaitable[None]] = _nothing
    """Wait for work that it has put off."""


@contextlib.asynccontextmanager
async def over_http(
    connection: Connection, path: Callable[[], str], result: Callable[[Any], Any] = int
) -> AsyncIterator[Invoke]:
    async def invoke(steps: int, door: int = 0) -> None:
        answer = await connection.post(path(), {"steps": steps, "door": door})
        assert result(answer) == steps * STEP_BYTES, answer

    async with connection:
        yield invoke


def perdure(bench: Bench, *, new_agents: bool = False) -> Runner:
    """Each caller has an agent of its own, or else each invocation has."""
    port = urlsplit(bench.connection.url).port
    headers = {"authorization": f"Bearer {bench.connection.token}"}

    def caller() -> AbstractAsyncContextManager[Invoke]:
        own = secrets.token_hex(8)

        def path() -> str:
            name = secrets.token_hex(8) if new_agents else own
            return f"/v1/apps/bench/agents/Stepper/{name}/invoke/race"

        return over_http(Connection(port, headers), path, lambda answer: answer["result"])

    return Runner(
        NEW_AGENTS if new_agents else OURS,
        caller,
        pids=lambda: bench.pids("supervisor"),
        workers=lambda: bench.pids("executor"),
        replace=lambda _: bench.settled(),
        caught_up=bench.caught_up,
    )


@contextlib.asynccontextmanager
async def floor(folder: Path, ports: Ports) -> AsyncIterator[Runner]:
    """A step is one compare-and-set append, on a server like perdure's. There is no HTTP."""
    binary, password = servers.require(servers.NATS), secrets.token_hex(16)
    server = Nats(binary, folder / "floor", ports.claim(), password, folder / "floor.log")
    numbers = itertools.count()

    @contextlib.asynccontextmanager
    async def caller() -> AsyncIterator[Invoke]:
        number, last = next(numbers), 0
        subject = f"floor.{number % _FLOOR_STREAMS}.{number}"

        async def invoke(steps: int) -> None:
            nonlocal last
            for _ in range(steps):
                expected = {"Nats-Expected-Last-Subject-Sequence": str(last)}
                last = (await jetstream.publish(subject, b"x" * STEP_BYTES, headers=expected)).seq

        yield invoke

    try:
        await asyncio.to_thread(server.start)
        async with await connect(server.url, user=server.user, password=password) as nats:
            jetstream = nats.jetstream()
            for stream in range(_FLOOR_STREAMS):
                await jetstream.add_stream(name=f"floor{stream}", subjects=[f"floor.{stream}.*"])
            yield Runner(FLOOR, caller, lambda: [server.process.pid])
    finally:
        server.kill()
