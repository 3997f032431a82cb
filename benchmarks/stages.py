"""Where a step's CPU time goes: by process, and inside the executor by stage.

The kernel says what each process used. py-spy then samples the executor during the same work, and
its time is split in proportion. That needs Linux, and the right to trace another process.
"""

import asyncio
import contextlib
import signal
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence

import psutil

from benchmarks import usage
from benchmarks.figures import Figure, figure, scaled
from benchmarks.harness import Bench, scratch_stack
from benchmarks.peers import install, runners
from benchmarks.workloads import invocations

Work = Callable[[], Awaitable[int]]
"""It returns how many steps it made."""

_PROCESSES = {
    "nats": "nats-server",
    "gateway": "Gateway",
    "record": "Record service",
    "oplog": "Oplog service",
    "postgres": "PostgreSQL",
}
_EXECUTOR = "Executor"
_LOOP = "event loop"
# A sample belongs to the innermost of its frames whose file is named here.
_STAGES = {
    "NATS client": ("nats/", "perdure_bus/inbox", "perdure_bus/messages", "perdure_bus/headers"),
    "talking to workers": ("executor/workers/", "executor/seat", "executor/vetting"),
    "cards, rules and redaction": ("perdure_gate/", "calls/gate"),
    "entries, frames and state": (
        *("executor/journal", "executor/history", "executor/margin"),
        *("perdure_replay/", "perdure_bus/logstore"),
    ),
    "turns, calls and requests": ("perdure_executor/", "perdure_bus/rpc"),
}
_SAMPLES_A_SECOND = "500"


def prepare() -> dict[str, str]:
    install.python("sampler")
    return {"py-spy": install.pins("sampler")["py-spy"]}


def shares(stacks: Iterable[str]) -> dict[str, float]:
    """Each stage's, from py-spy's lines: frames with the outermost first, and then a count."""
    samples = Counter(dict.fromkeys([*_STAGES, _LOOP], 0))
    for line in stacks:
        stack, count = line.rsplit(" ", 1)
        in_loop = stack.rpartition("asyncio/runners.py")[2]
        stages = (
            stage
            for frame in reversed(in_loop.split(";"))
            for stage, files in _STAGES.items()
            if any(file in frame for file in files)
        )
        samples[next(stages, _LOOP)] += int(count)
    return {stage: count / samples.total() for stage, count in samples.items()}


@contextlib.asynccontextmanager
async def _sampling(pid: int, stacks: list[str]) -> AsyncIterator[None]:
    with tempfile.NamedTemporaryFile("r") as output:
        spy = await asyncio.create_subprocess_exec(
            *(install.python("sampler").with_name("py-spy"), "record", "--pid", str(pid)),
            *("--gil", "--nonblocking", "--rate", _SAMPLES_A_SECOND),
            *("--format", "raw", "--output", output.name),
            stdout=asyncio.subprocess.PIPE,
        )
        assert spy.stdout
        if not await spy.stdout.readline():
            raise SystemExit("py-spy may not trace the executor. Run this part as root.")
        try:
            yield
        finally:
            spy.send_signal(signal.SIGINT)
            await spy.communicate()
        stacks += output.read().splitlines()


def _spent(bench: Bench) -> dict[str, float]:
    own = sum(psutil.Process(*bench.pids("executor")).cpu_times()[:2])
    spent = {name: bench.cpu_seconds(role) for role, name in _PROCESSES.items()}
    spent = {_EXECUTOR: own, "Workers": bench.cpu_seconds("executor") - own, **spent}
    return spent | {"The other services": bench.cpu_seconds("supervisor") - sum(spent.values())}


async def _profile(
    bench: Bench, workload: str, work: Work, unloaded: Sequence[str] = ()
) -> AsyncIterator[Figure]:
    async def unload() -> None:
        """It reads their logs too, so it is not counted."""
        for agent in unloaded:
            await bench.unload(agent)
        await usage.at_rest(bench.pids("supervisor"))

    stacks: list[str] = []
    await unload()
    async with _sampling(bench.pids("executor")[0], stacks):
        await work()
    await unload()
    spent = _spent(bench)
    steps, after = await work(), _spent(bench)
    used = {name: (after[name] - spent[name]) / steps * 1e6 for name in after}
    executor = used.pop(_EXECUTOR)
    rows = {f"{_EXECUTOR}: {stage}": executor * share for stage, share in shares(stacks).items()}
    rows |= used
    for row, microseconds in (rows | {"In all": sum(rows.values())}).items():
        yield figure(f"{row} / {workload}", max(0, round(microseconds)), "µs")


async def figures(scale: float) -> AsyncIterator[Figure]:
    async with scratch_stack() as bench:
        runner, history = runners.perdure(bench), scaled(4000, scale)
        long = [f"Stepper/long-{number}" for number in range(4)]

        def calling(callers: int, each: int, steps: int) -> Work:
            async def work() -> int:
                return (await invocations(runner, callers, each, steps)).steps

            return work

        async def replay() -> int:
            for agent in long:
                await bench.invoke(agent, "read")
            return len(long) * history

        await asyncio.gather(*(bench.invoke(agent, "race", steps=history) for agent in long))
        await calling(1, 1, 1)()
        workloads = {
            "One-step invocations": calling(1, scaled(600, scale), 1),
            "One long invocation": calling(1, 1, scaled(3000, scale)),
            "64 callers": calling(64, scaled(8, scale), 10),
        }
        for workload, work in workloads.items():
            async for each in _profile(bench, workload, work):
                yield each
        async for each in _profile(bench, "Replay", replay, long):
            yield each
