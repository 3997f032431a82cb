"""SIGKILL for the process that runs an invocation, and the time until its step runs again."""

import statistics
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, at_most, figure, scaled
from benchmarks.peers import runners
from benchmarks.peers.servers import Field
from benchmarks.peers.servers import prepare as prepare
from benchmarks.workloads import in_turns, invocations, kill_inside

_LIMIT_SECONDS = 0.5
_SECONDS_EACH = 20


async def _race(workers: int, steps: int, rounds: int) -> dict[str, list[float]]:
    async with Field() as field:
        everyone = [
            runners.perdure(await field.perdure(workers)),
            await field.dbos(),  # Without its hosted service, only a restart recovers a workflow.
            await field.restate(workers),
            (await field.temporal(workers))[1],  # Local activities leave it less to replay.
        ]
        for runner in everyone:
            await invocations(runner, 1, 1, 1)
        return await in_turns(everyone, lambda r: kill_inside(r, steps), rounds, _SECONDS_EACH)


async def figures(scale: float) -> AsyncIterator[Figure]:
    steps = scaled(1000, scale)
    for how, workers, rounds in (("with a standby", 2, 5), ("by a restart", 1, 3)):
        peers = await _race(workers, steps, scaled(rounds, scale, 2))
        ours, best = peers.pop(runners.OURS), min(map(statistics.median, peers.values()))
        target = at_most(min(_LIMIT_SECONDS, best), "and ahead of every peer")
        yield figure(f"SIGKILL in step {steps + 1:,} to its rerun, {how}", ours, "s", target, peers)
