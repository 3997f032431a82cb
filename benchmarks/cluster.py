"""What more executors cost, how soon one takes over, and what overload does to one."""

import asyncio
import os
import signal
import statistics
import time

from benchmarks.harness import Bench, in_parallel, main, scratch_stack
from perdure_contracts.problems import Code, Refusal

_CALLERS = 64
_STEPS = 10
_ROLES = ("executor", "nats", "oplog", "postgres")


async def executors(size: int) -> None:
    """The cost of a step, from 64 callers whose invocations make 10 each."""
    print(f"  executors, CPU µs a step in {', '.join(_ROLES)}; messages a step, and a second idle")
    for count in (1, 2, 4, 8):
        async with scratch_stack(count) as bench:
            await _step(bench, "warm", 4 * _CALLERS * _STEPS)
            before = [bench.cpu_seconds(role) for role in _ROLES]
            await _step(bench, "timed", size // 5)
            await bench.indexed()
            after = [bench.cpu_seconds(role) for role in _ROLES]
            cpu = [f"{(b - a) / (size // 5) * 1e6:.0f}" for a, b in zip(before, after, strict=True)]
            # In a run of its own, since listening to every message costs NATS time.
            idle = await bench.messages_during(asyncio.sleep(5)) / 5
            began = time.monotonic()
            messages = await bench.messages_during(_step(bench, "timed", size // 20))
            per_step = (messages - idle * (time.monotonic() - began)) / (size // 20)
            print(f"  {count}: {', '.join(cpu)}; {per_step:.1f}, {idle:.0f}", flush=True)


async def takeover(size: int) -> None:
    """From the signal to one of three executors, until its calls are running elsewhere."""
    async with scratch_stack(3) as bench:
        for number, rounds in ((signal.SIGKILL, 15), (signal.SIGSTOP, 5)):
            delays = [delay for _ in range(rounds) for delay in await _interrupt(bench, number)]
            print(
                f"  {number.name}: median {statistics.median(delays):.2f} s, "
                f"longest {max(delays):.2f} s, of {len(delays)} calls in {rounds} rounds",
                flush=True,
            )


async def overload(size: int) -> None:
    """Invocations for 100 agents that are stuck, from callers who take no notice of a refusal."""
    async with scratch_stack() as bench:
        refused = 0

        async def send(number: int) -> None:
            nonlocal refused
            try:
                await bench.send(f"Durable/{number % 100}", "sleep")
            except Refusal as refusal:
                if refusal.code is not Code.OVERLOADED:
                    raise
                refused += 1

        for quarter in range(1, 5):
            await in_parallel(size // 4, _CALLERS, send)
            memory = f"executor and workers {bench.megabytes('executor'):.0f} MB"
            print(f"  {quarter * size // 4} sent, {refused} refused: {memory}", flush=True)


async def _step(bench: Bench, name: str, steps: int) -> None:
    async def invoke(number: int) -> None:
        await bench.invoke(f"Stepper/{name}-{number % (2 * _CALLERS)}", "run", steps=_STEPS)

    await in_parallel(steps // _STEPS, _CALLERS, invoke)


async def _interrupt(bench: Bench, number: signal.Signals) -> list[float]:
    await bench.settled(3)
    await _step(bench, "warm", 30 * _STEPS)
    victim, until = bench.pids("executor")[0], time.time() + 2
    agents = [f"Stepper/{until}-{index}" for index in range(30)]
    # Nobody waits for a result meanwhile, so the takeover is unasked.
    keys = [await bench.send(agent, "linger", until=until) for agent in agents]
    await asyncio.sleep(max(0, until - 1 - time.time()))
    struck = time.time()
    os.kill(victim, number)
    await asyncio.sleep(2 if number is signal.SIGKILL else 6)
    began = [await bench.result(agent, key) for agent, key in zip(agents, keys, strict=True)]
    if number is signal.SIGSTOP:
        os.kill(victim, signal.SIGCONT)
    return [moment - struck for moment in began if moment > struck]


if __name__ == "__main__":
    main(__doc__, executors, takeover, overload)
