"""The races' workloads at their size and at ten times it, for perdure alone."""

from collections.abc import AsyncIterator, Awaitable, Callable

from benchmarks import usage
from benchmarks.figures import TENFOLD, Figure, growth, memory_growth, scaled
from benchmarks.harness import scratch_stack
from benchmarks.peers import runners
from benchmarks.peers.runners import Runner
from benchmarks.workloads import invocations, kill_inside

_ROUNDS = 3

Times = dict[str, float]
"""Seconds, by the words that end their row's name."""
Workload = Callable[[Runner, int], Awaitable[Times]]


async def _calling(runner: Runner, callers: int, each: int, steps: int) -> Times:
    """A long run shares the cores with the record, and a short one may end before that begins."""
    turn = await invocations(runner, callers, each, steps)
    return {"": turn.seconds, ", until recorded": turn.seconds + turn.trailing_seconds}


async def _killing(runner: Runner, steps: int) -> Times:
    return {"": await kill_inside(runner, steps)}


_WORKLOADS: list[tuple[str, Workload, int]] = [
    ("{:,} one-step invocations", lambda runner, size: _calling(runner, 1, size, 1), 200),
    ("one invocation of {:,} steps", lambda runner, size: _calling(runner, 1, 1, size), 1000),
    ("{:,} callers, 10 steps each", lambda runner, size: _calling(runner, size, 1, 10), 64),
    ("a SIGKILL after {:,} steps", _killing, 1000),
]


async def _at_size(workload: Workload, size: int, rounds: int) -> tuple[list[Times], float]:
    """Each round's times, and the megabytes that the first added.

    It has a new stack, or one size would find the other's logs, and the memory that that had freed.
    """
    async with scratch_stack() as bench:
        runner = runners.perdure(bench)
        await invocations(runner, 1, 3, 1)
        before = usage.megabytes(runner.pids())
        times = [await workload(runner, size)]
        added = usage.megabytes(runner.pids()) - before
        times += [await workload(runner, size) for _ in range(rounds - 1)]
    return times, added


async def figures(scale: float) -> AsyncIterator[Figure]:
    for name, workload, usual_size in _WORKLOADS:
        size, rounds = scaled(usual_size, scale), scaled(_ROUNDS, scale)
        once, added = await _at_size(workload, size, rounds)
        tenfold, more_added = await _at_size(workload, TENFOLD * size, rounds)
        for end in once[0]:
            short, long = ([times[end] for times in runs] for runs in (once, tenfold))
            yield growth(f"Time for {name.format(size)}{end}", short, long)
        yield memory_growth(f"Memory added by {name.format(size)}", added, more_added)
