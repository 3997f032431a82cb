"""perdure, its peers and the floor, all running at once and taking turns at the same work."""

import statistics
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence

from benchmarks import usage
from benchmarks.figures import Figure, at_least, at_most, figure, percentile, scaled
from benchmarks.peers import runners
from benchmarks.peers.runners import FLOOR, NEW_AGENTS, OURS, Runner
from benchmarks.peers.servers import Field
from benchmarks.peers.servers import prepare as prepare
from benchmarks.workloads import Turn, in_turns, invocations

_ROUNDS = 5
_SECONDS_EACH = 20
_CALLERS = 64
_TURN_SECONDS = 2
"""At least. perdure records and indexes once a second, and a shorter turn could fall between."""

Turns = Mapping[str, Sequence[Turn]]
Readings = dict[str, list[float]]


def _read(turns: Turns, reading: Callable[[Turn], float]) -> Readings:
    return {name: [*map(reading, each)] for name, each in turns.items()}


def _others(readings: Readings) -> Readings:
    return {name: each for name, each in readings.items() if name not in (OURS, NEW_AGENTS)}


def _peers(readings: Readings) -> list[float]:
    return [statistics.median(each) for name, each in _others(readings).items() if name != FLOOR]


def _pace(turn: Turn) -> float:
    return turn.steps / turn.seconds


def latency(turns: Turns) -> Iterator[Figure]:
    for name, ours, rank in (
        ("One-step invocation", OURS, 50),
        ("One-step invocation", OURS, 99),
        ("The same on a new agent", NEW_AGENTS, 50),
        ("The same on a new agent", NEW_AGENTS, 99),
    ):
        times = _read(turns, lambda turn, rank=rank: 1000 * percentile(turn.latencies, rank))
        target = at_most(min(_peers(times)) / 2, "half the best peer's")
        yield figure(f"{name}, p{rank}", times[ours], "ms", target, _others(times))


def sequence(turns: Turns, steps: int) -> Figure:
    paces = _read(turns, _pace)
    limit, why = min(
        (3 * max(_peers(paces)), "3 times the best peer's"),
        (0.7 * statistics.median(paces[FLOOR]), "70% of the floor"),
    )
    name = f"One invocation of {steps:,} steps"
    return figure(name, paces[OURS], "steps/s", at_least(limit, why), _others(paces))


def crowd(turns: Turns, callers: int) -> Iterator[Figure]:
    paces = _read(turns, _pace)
    target = at_least(3 * max(_peers(paces)), "3 times the best peer's")
    name = f"{callers} callers, 10 steps each"
    yield figure(name, paces[OURS], "steps/s", target, _others(paces))
    paces = _read(turns, lambda turn: turn.steps / (turn.seconds + turn.trailing_seconds))
    name = "The same, until all is recorded and indexed"
    yield figure(name, paces[OURS], "steps/s", None, _others(paces))
    costs = _read(turns, lambda turn: 1000 * turn.cpu_seconds / turn.steps)
    del costs[FLOOR]  # Half of its work is this process's.
    yield figure("CPU time for each of those steps", costs[OURS], "ms", None, _others(costs))


async def figures(scale: float) -> AsyncIterator[Figure]:
    rounds, callers = scaled(_ROUNDS, scale, 2), scaled(_CALLERS, min(scale, 1), 2)

    async def race(field: Sequence[Runner], callers: int, each: int, steps: int) -> Turns:
        async def turn(runner: Runner) -> Turn:
            # Or perdure's record and index, which slow down while idle, could sleep through it.
            await invocations(runner, 1, 1, 1)
            return await invocations(runner, callers, each, steps, _TURN_SECONDS * scale)

        return await in_turns(field, turn, rounds, _SECONDS_EACH)

    async with Field() as field:
        bench = await field.perdure()
        peers = [await field.dbos(), await field.restate(), *await field.temporal()]
        ours = runners.perdure(bench)
        everyone = [ours, *peers, await field.floor()]
        for runner in everyone:
            await invocations(runner, callers, 1, 3)
        with_new = [*everyone, runners.perdure(bench, new_agents=True)]
        for each in latency(await race(with_new, 1, scaled(200, scale), 1)):
            yield each
        steps = scaled(1000, scale)
        yield sequence(await race(everyone, 1, 1, steps), steps)
        for each in crowd(await race(everyone, callers, 2, 10), callers):
            yield each
        held = {runner.name: usage.megabytes(runner.pids()) for runner in (ours, *peers)}
        yield figure("Memory after all that", held.pop(OURS), "MB", None, held)
