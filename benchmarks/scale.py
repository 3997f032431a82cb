"""Whether cost stays flat as histories, invocations and agents grow to 100,000."""

import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, figure, scaled
from benchmarks.harness import Bench, in_parallel, scratch_stack, timed


async def steps(bench: Bench, size: int) -> Figure:
    """One agent's steps in tenths, each beside some in a new agent."""
    tenth, old, new = size // 10, [], []
    for number in range(10):
        new.append(await bench.invoke(f"Stepper/new-{number}", "run", steps=tenth // 5) * 5)
        old.append(await bench.invoke("Stepper/old", "run", steps=tenth))
    old, new = ([1000 * seconds / tenth for seconds in each] for each in (old, new))
    name = f"A step, in each tenth of one agent's {size:,}"
    return figure(name, old, "ms", beside={"In a new agent": new})


async def recovery(bench: Bench, size: int) -> Figure:
    """With a snapshot every 100 invocations, and 50 since the last."""
    counts = {"Counter/short": size // 100 + 50, "Counter/long": size + 50}
    for agent, count in counts.items():
        await in_parallel(count, 32, lambda _, agent=agent: bench.invoke(agent, "add"))
    times: dict[str, list[float]] = {agent: [] for agent in counts}
    for _ in range(21):
        for agent, count in counts.items():
            await bench.unload(agent)
            began = time.perf_counter()
            assert await bench.invoke(agent, "read") == count
            times[agent].append(1000 * (time.perf_counter() - began))
    (few, many), (short, long) = counts.values(), times.values()
    name = f"Recovery from a snapshot after {many:,} invocations"
    return figure(name, long, "ms", beside={f"After {few:,}": short})


async def agents(bench: Bench, size: int) -> Figure:
    before = peak = bench.megabytes("executor")
    for first in range(0, size, size // 20):

        async def create(number: int, first: int = first) -> None:
            agent = f"Durable/{first + number}"
            await (bench.send(agent, "sleep") if number % 2 else bench.invoke(agent, "add"))

        await in_parallel(size // 20, 32, create)
        peak = max(peak, bench.megabytes("executor"))
    name = f"An executor and its workers, with {size:,} agents, half idle and half asleep"
    return figure(name, peak, "MB", beside={"With none": before})


async def ephemeral(bench: Bench, size: int) -> Figure:
    times: dict[str, list[float]] = {"Durable": [], "Ephemeral": []}
    for _ in range(size // 50):
        for agent_type, each in times.items():
            each.append(1000 * await timed(bench.invoke(f"{agent_type}/one", "add")))
    name = "An ephemeral agent's invocation that makes no call"
    return figure(name, times["Ephemeral"], "ms", beside={"A durable agent's": times["Durable"]})


async def figures(scale: float) -> AsyncIterator[Figure]:
    for workload in (steps, recovery, agents, ephemeral):
        async with scratch_stack() as bench:
            yield await workload(bench, scaled(100_000, scale, 100))
