"""What more executors cost, how soon one takes over, and what overload does to one."""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, figure, scaled
from benchmarks.harness import Bench, in_parallel, scratch_stack
from perdure_contracts.problems import Code, Refusal

_CALLERS = 64
_STEPS = 10
_IDLE_SECONDS = 3


async def executors(count: int, steps: int) -> AsyncIterator[Figure]:
    """From 64 callers, whose invocations make 10 steps each."""
    async with scratch_stack(count) as bench:
        await _step(bench, "warm", min(steps, 4 * _CALLERS * _STEPS))
        before, own = bench.cpu_seconds("supervisor"), bench.cpu_seconds("executor")
        await _step(bench, "timed", steps)
        await bench.caught_up()
        cost = 1000 * (bench.cpu_seconds("supervisor") - before) / steps
        pace = steps / (bench.cpu_seconds("executor") - own)
        few = min(steps, 2 * _CALLERS * _STEPS)
        messages = await bench.messages_during(_step(bench, "timed", few)) / few
        await bench.caught_up()
        idle = await bench.messages_during(asyncio.sleep(_IDLE_SECONDS)) / _IDLE_SECONDS
    name = f"{count} executor{'s' * (count > 1)}"
    yield figure(f"{name}: the stack's CPU time for a step", cost, "ms")
    yield figure(f"{name}: messages", messages, "a step")
    yield figure(f"{name}: messages when idle", idle, "a second")
    yield figure(f"{name}: **projected** capacity, with a core for each", count * pace, "steps/s")


async def takeover(bench: Bench, number: signal.Signals, rounds: int) -> Figure:
    delays = [delay for _ in range(rounds) for delay in await _interrupt(bench, number)]
    return figure(f"{number.name} to one of three, until its calls run elsewhere", delays, "s")


async def overload(size: int) -> Figure:
    """Invocations for 100 agents that are stuck, from callers who take no notice of a refusal."""
    async with scratch_stack() as bench:
        refused, memory = 0, []

        async def send(number: int) -> None:
            nonlocal refused
            try:
                await bench.send(f"Durable/{number % 100}", "sleep")
            except Refusal as refusal:
                if refusal.code is not Code.OVERLOADED:
                    raise
                refused += 1

        for _ in range(2):
            await in_parallel(size // 2, _CALLERS, send)
            memory.append(bench.megabytes("executor"))
    name = f"An executor, after {size:,} invocations for stuck agents; {refused:,} refused"
    return figure(name, memory[1], "MB", beside={"After half of them": memory[0]})


async def _step(bench: Bench, name: str, steps: int) -> None:
    async def invoke(number: int) -> None:
        await bench.invoke(f"Stepper/{name}-{number % (2 * _CALLERS)}", "run", steps=_STEPS)

    await in_parallel(steps // _STEPS, _CALLERS, invoke)


async def _interrupt(bench: Bench, number: signal.Signals) -> list[float]:
    await bench.settled()
    await _step(bench, "warm", 30 * _STEPS)
    victim, until = bench.pids("executor")[0], time.time() + 2
    agents = [f"Stepper/{until}-{index}" for index in range(30)]
    # Nobody waits for a result meanwhile, so the takeover is unasked.
    keys = [await bench.send(agent, "linger", until=until) for agent in agents]
    await asyncio.sleep(max(0, until - 1 - time.time()))
    struck = time.time()
    os.kill(victim, number)
    await asyncio.sleep(2 if number is signal.SIGKILL else 6)
    began = [await bench.result(agent, key) for agent, key in zip(agents, keys, strict=True)]
    if number is signal.SIGSTOP:
        os.kill(victim, signal.SIGCONT)
    return [moment - struck for moment in began if moment > struck]


async def figures(scale: float) -> AsyncIterator[Figure]:
    for count in (1, 2, 4, 8):
        async for each in executors(count, scaled(5000, scale, 100)):
            yield each
    async with scratch_stack(3) as bench:
        yield await takeover(bench, signal.SIGKILL, scaled(10, scale))
        yield await takeover(bench, signal.SIGSTOP, scaled(3, scale))
    yield await overload(scaled(80_000, scale, 100))
