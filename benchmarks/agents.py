"""Loading an idle agent, and replaying a long history."""

import time
from collections.abc import AsyncIterator

from benchmarks.figures import (
    TENFOLD,
    Figure,
    at_least,
    at_most,
    figure,
    growth,
    memory_growth,
    scaled,
)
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


async def loading(
    bench: Bench, agent_type: str, steps: int, count: int
) -> tuple[list[float], list[float]]:
    """The milliseconds of a call to each of `count` idle agents, and of the same call after it."""
    cold, warm = [], []
    for number in range(count):
        agent = f"{agent_type}/idle-{steps}-{number}"
        await bench.invoke(agent, "race", steps=steps)
        cold.append(1000 * await _load(bench, agent, steps))
        warm.append(1000 * await timed(bench.invoke(agent, "read")))
    return cold, warm


async def replaying(bench: Bench, steps: int, rounds: int) -> tuple[list[float], float]:
    """The seconds of each round, and the megabytes that the executor and its workers gained."""
    agent, before = f"Stepper/long-{steps}", bench.megabytes("executor")
    await bench.invoke(agent, "race", steps=steps)
    seconds = [await _load(bench, agent, steps) for _ in range(rounds)]
    return seconds, bench.megabytes("executor") - before


async def figures(scale: float) -> AsyncIterator[Figure]:
    count, steps, rounds = scaled(21, scale, 2), scaled(2000, scale), scaled(3, scale)
    loaded = "The same call, once loaded"
    async with scratch_stack() as bench:
        cold, warm = await loading(bench, "Stepper", _SHORT_HISTORY, count)
        yield figure("Loading an idle agent of 10 steps", cold, "ms", at_most(5), {loaded: warm})
        with_files, warm = await loading(bench, "Writer", _SHORT_HISTORY, count)
        yield figure("The same with 10 files", with_files, "ms", at_most(30), {loaded: warm})
        longer, _ = await loading(bench, "Stepper", TENFOLD * _SHORT_HISTORY, count)
        yield growth("Time to load an agent of 10 steps", cold, longer)
        once, added = await replaying(bench, steps, rounds)
        tenfold, more_added = await replaying(bench, TENFOLD * steps, rounds)
        paces = [TENFOLD * steps / seconds for seconds in tenfold]
        yield figure(f"Replay of {TENFOLD * steps:,} steps", paces, "steps/s", at_least(50_000))
        yield growth(f"Time to replay {steps:,} steps", once, tenfold)
        yield memory_growth(
            f"Memory added to run and replay {steps:,} steps", added, added + more_added
        )
