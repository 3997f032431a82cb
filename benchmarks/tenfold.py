"""The races' workloads at their size and at ten times it, for perdure alone."""

from collections.abc import AsyncIterator, Awaitable, Callable

from benchmarks import usage
from benchmarks.figures import TENFOLD, Figure, growth, scaled
from benchmarks.harness import scratch_stack
from benchmarks.peers import runners
from benchmarks.peers.runners import Runner
from benchmarks.workloads import invocations, kill_inside

# Less than this is within what a stack gains and loses by itself.
_LEAST_MEGABYTES = 10

Workload = Callable[[Runner, int], Awaitable[float]]


async def _one_steps(runner: Runner, size: int) -> float:
    return (await invocations(runner, 1, size, 1)).seconds


async def _sequence(runner: Runner, size: int) -> float:
    return (await invocations(runner, 1, 1, size)).seconds


async def _crowd(runner: Runner, size: int) -> float:
    return (await invocations(runner, size, 1, 10)).seconds


_WORKLOADS: list[tuple[str, Workload, int]] = [
    ("{:,} one-step invocations", _one_steps, 200),
    ("one invocation of {:,} steps", _sequence, 1000),
    ("{:,} callers, 10 steps each", _crowd, 64),
    ("a SIGKILL after {:,} steps", kill_inside, 1000),
]


async def figures(scale: float) -> AsyncIterator[Figure]:
    for name, workload, usual_size in _WORKLOADS:
        size, seconds, added = scaled(usual_size, scale), [], []
        # A new stack, or one workload would fit in the memory that another had freed.
        async with scratch_stack() as bench:
            runner = runners.perdure(bench)
            await invocations(runner, 1, 3, 1)
            before = usage.megabytes(runner.pids())
            for each in (size, TENFOLD * size):
                seconds.append(await workload(runner, each))
                added.append(max(usage.megabytes(runner.pids()) - before, _LEAST_MEGABYTES))
            # The short run is the noisier, and its first was on a cold stack.
            once = [seconds[0], await workload(runner, size), await workload(runner, size)]
        yield growth(f"Time for {name.format(size)}", once, seconds[1])
        yield growth(f"Memory added by {name.format(size)}", *added)
