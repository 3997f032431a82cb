"""The work that every runtime is given, and the turns that they take at it."""

import asyncio
import contextlib
import itertools
import os
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from benchmarks import usage
from benchmarks.peers.runners import Runner
from perdure_cli.stack.ports import LOOPBACK

T = TypeVar("T")

_LONGEST_TURN_SECONDS = 300


class Turn(NamedTuple):
    steps: int
    seconds: float
    latencies: list[float]
    cpu_seconds: float
    """Of all the runtime's processes, until they have come to rest."""
    trailing_seconds: float = 0
    """From the last answer until the runtime had done the work that it had put off."""


async def invocations(
    runner: Runner, callers: int, each: int, steps: int, least_seconds: float = 0
) -> Turn:
    """Every caller makes `each` invocations of `steps` steps, and more until the time is up."""
    pids, latencies = runner.pids(), []

    async def call(invoke: Callable[[int], Awaitable[None]]) -> None:
        for made in itertools.count():
            sent = time.perf_counter()
            if made >= each and sent - began >= least_seconds:
                return
            await invoke(steps)
            latencies.append(time.perf_counter() - sent)

    async with contextlib.AsyncExitStack() as connected:
        invokes = [await connected.enter_async_context(runner.caller()) for _ in range(callers)]
        spent, began = usage.cpu_seconds(pids), time.perf_counter()
        await asyncio.gather(*map(call, invokes))
        seconds = time.perf_counter() - began
    await runner.caught_up()
    trailing = time.perf_counter() - began - seconds
    await usage.at_rest(pids)
    spent = usage.cpu_seconds(pids) - spent
    return Turn(len(latencies) * steps, seconds, latencies, spent, trailing)


async def kill_inside(runner: Runner, steps: int) -> float:
    """Seconds from SIGKILL, inside the step after so many, until that step begins again."""
    knocks: asyncio.Queue[tuple[float, int, asyncio.StreamWriter]] = asyncio.Queue()

    async def on_knock(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        pid = int(await reader.readline())
        knocks.put_nowait((time.perf_counter(), pid, writer))

    async def invoke_once(door: int) -> None:
        # Where the worker is the HTTP server too, its caller loses the answer.
        with contextlib.suppress(ConnectionError):
            async with runner.caller() as invoke:
                await invoke(steps, door)

    door = await asyncio.start_server(on_knock, LOOPBACK, 0)
    async with door, asyncio.TaskGroup() as tasks:
        tasks.create_task(invoke_once(door.sockets[0].getsockname()[1]))
        _, pid, first = await knocks.get()
        families = (usage.family([worker]) for worker in runner.workers())
        doomed = next(each for each in families if pid in (one.pid for one in each))
        struck = time.perf_counter()
        for process in doomed:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        tasks.create_task(runner.replace(doomed[0].pid))
        again, _, second = await knocks.get()
        first.close()
        second.close()
    await runner.caught_up()
    await usage.at_rest(runner.pids())
    return again - struck


async def in_turns(
    runners: Sequence[Runner], work: Callable[[Runner], Awaitable[T]], rounds: int, seconds: float
) -> dict[str, list[T]]:
    """Each round begins with another runner. One that has used up `seconds` sits the rest out."""
    results: dict[str, list[T]] = {runner.name: [] for runner in runners}
    spent = dict.fromkeys(results, 0.0)
    for number in range(rounds):
        first = number % len(runners)
        for runner in (*runners[first:], *runners[:first]):
            if spent[runner.name] < seconds:
                began = time.monotonic()
                async with asyncio.timeout(_LONGEST_TURN_SECONDS):
                    results[runner.name].append(await work(runner))
                spent[runner.name] += time.monotonic() - began
    return results
