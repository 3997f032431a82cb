"""Loading an idle agent, and replaying a long history."""

import time
from collections.abc import AsyncIterator

from benchmarks.figures import TENFOLD, Figure, at_least, at_most, figure, growth, scaled
from benchmarks.harness import Bench, scratch_stack, timed
from benchmarks.peers.runners import STEP_BYTES

_SHORT_HISTORY = 10


async def _load(bench: Bench, agent: str, steps: int) -> float:
    """Seconds for a read-only call that finds its agent out of memory."""
    await bench.unload(agent)
    await bench.caught_up()
    began = time.perf_counter()
    assert await bench.invoke(agent, "read") == steps * STEP_BYTES
    return time.perf_counter() - began


async def loading(bench: Bench, name: str, agent_type: str, limit: float, count: int) -> Figure:
    cold, warm = [], []
    for number in range(count):
        agent = f"{agent_type}/idle-{number}"
        await bench.invoke(agent, "race", steps=_SHORT_HISTORY)
        cold.append(1000 * await _load(bench, agent, _SHORT_HISTORY))
        warm.append(1000 * await timed(bench.invoke(agent, "read")))
    return figure(name, cold, "ms", at_most(limit), {"The same call, once loaded": warm})


async def replaying(bench: Bench, steps: int, rounds: int) -> list[float]:
    agent = f"Stepper/long-{steps}"
    await bench.invoke(agent, "race", steps=steps)
    return [await _load(bench, agent, steps) for _ in range(rounds)]


async def figures(scale: float) -> AsyncIterator[Figure]:
    count, steps, rounds = scaled(21, scale, 2), scaled(2000, scale), scaled(3, scale)
    async with scratch_stack() as bench:
        yield await loading(bench, "Loading an idle agent of 10 steps", "Stepper", 5, count)
        yield await loading(bench, "The same with 10 files", "Writer", 30, count)
        once, tenfold = [await replaying(bench, n, rounds) for n in (steps, TENFOLD * steps)]
        paces = [TENFOLD * steps / seconds for seconds in tenfold]
        yield figure(f"Replay of {TENFOLD * steps:,} steps", paces, "steps/s", at_least(50_000))
        yield growth(f"Time to replay {steps:,} steps", once, tenfold)
