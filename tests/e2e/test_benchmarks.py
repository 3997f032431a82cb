"""The benchmarks' harness works on a real stack. No time is judged here."""

import pytest

from benchmarks import agents
from benchmarks.harness import scratch_stack
from benchmarks.peers import runners
from benchmarks.workloads import invocations, kill_inside


@pytest.mark.full
async def test_each_workload_runs_on_perdure():
    async with scratch_stack() as bench:
        runner = runners.perdure(bench)
        turn = await invocations(runner, callers=2, each=2, steps=3)
        assert (turn.steps, len(turn.latencies)) == (12, 4)
        turn = await invocations(runner, callers=1, each=1, steps=1, least_seconds=0.1)
        assert turn.seconds >= 0.1
        assert turn.steps == len(turn.latencies)

        before = runner.workers()
        await kill_inside(runner, steps=3)
        assert runner.workers() != before

        cold, warm = await agents.loading(bench, "Writer", steps=10, count=1)
        assert len(cold) == len(warm) == 1
