"""SIGKILL for the process that runs an invocation, and the time until its step runs again."""

import statistics
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, at_most, figure, scaled
from benchmarks.peers import runners
from benchmarks.peers.servers import Field
from benchmarks.peers.servers import prepare as prepare
from benchmarks.workloads import in_turns, invocations, kill_inside

_LIMIT_SECONDS = 0.5
_SECONDS_EACH = 15


async def figures(scale: float) -> AsyncIterator[Figure]:
    steps, rounds = scaled(1000, scale), scaled(5, scale, 2)
    async with Field() as field:
        ours = runners.perdure(await field.perdure())
        # Of Temporal's two kinds of activity, the local ones leave less history to replay.
        everyone = [ours, await field.dbos(), await field.restate(), (await field.temporal())[1]]
        for runner in everyone:
            await invocations(runner, 1, 1, 1)
        times = await in_turns(everyone, lambda r: kill_inside(r, steps), rounds, _SECONDS_EACH)
    own = times.pop(ours.name)
    best = min(map(statistics.median, times.values()))
    target = at_most(min(_LIMIT_SECONDS, best), "and ahead of every peer")
    yield figure(f"SIGKILL in step {steps + 1:,}, until it runs again", own, "s", target, times)
