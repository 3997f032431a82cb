"""Whether cost stays flat as histories, invocations and agents grow. `make bench` runs it."""

import statistics
import time
from collections.abc import Awaitable

from benchmarks.harness import Bench, in_parallel, main, on_scratch_stack


async def steps(bench: Bench, size: int) -> None:
    """One agent's steps in tenths, each beside the same number in a new agent."""
    tenth = size // 10
    for number in range(10):
        fresh = await bench.invoke(f"Stepper/fresh-{number}", "run", steps=tenth // 5) * 5
        old = await bench.invoke("Stepper/old", "run", steps=tenth)
        cost = f"{old / tenth * 1e6:.0f} µs a step, {old / fresh:.2f} of a new agent's"
        print(f"  up to step {(number + 1) * tenth}: {cost}", flush=True)
    await bench.unload("Stepper/old")
    seconds = await _timed(bench.invoke("Stepper/old", "run", steps=0))
    print(f"  replaying all {size} steps: {seconds:.1f} s")


async def recovery(bench: Bench, size: int) -> None:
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
            times[agent].append(time.perf_counter() - began)
    short, long = (statistics.median(each) for each in times.values())
    for agent, median in zip(counts, (short, long), strict=True):
        print(f"  after {counts[agent]} invocations: {median * 1000:.1f} ms")
    print(f"  ratio: {long / short:.2f}")


async def agents(bench: Bench, size: int) -> None:
    """Half of them idle, and half asleep for a month."""
    before = peak = bench.megabytes("executor")
    for first in range(0, size, size // 20):

        async def create(number: int, first: int = first) -> None:
            agent = f"Durable/{first + number}"
            await (bench.send(agent, "sleep") if number % 2 else bench.invoke(agent, "add"))

        await in_parallel(size // 20, 32, create)
        peak = max(peak, bench.megabytes("executor"))
    print(f"  executor and workers: {before:.0f} MB with none, at most {peak:.0f} MB with {size}")
    print(f"  nats-server: {bench.megabytes('nats'):.0f} MB")


async def ephemeral(bench: Bench, size: int) -> None:
    """An invocation that makes no call, from one caller."""
    times: dict[str, list[float]] = {"Durable": [], "Ephemeral": []}
    for _ in range(size // 50):
        for agent_type, each in times.items():
            each.append(await _timed(bench.invoke(f"{agent_type}/one", "add")))
    durable, fresh = (statistics.median(each) for each in times.values())
    print(
        f"  durable {durable * 1000:.2f} ms, ephemeral {fresh * 1000:.2f} ms: {fresh / durable:.2f}"
    )


async def _timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


if __name__ == "__main__":
    main(__doc__, *map(on_scratch_stack, (steps, recovery, agents, ephemeral)))
