"""Plays the executor for one seed: its program, the order of its results, and its crashes.

As a program, `record N` prints the logs of N seeds, and `replay` counts those that it agrees with.
"""

import random
import sys

from pydantic import TypeAdapter

from perdure_contracts import entries as e
from perdure_contracts.base import SECOND
from perdure_contracts.payloads import Result
from perdure_replay.attempts import abandoned
from perdure_replay.divergence import Diverged
from perdure_replay.turns import next_event
from tests.unit.replay.bench import Bench
from tests.unit.replay.programs import Runner, generate

LOG = TypeAdapter(list[e.Entry])
CRASHES = 6


def play(seed, crash_chance=0.0):
    """The log, and how often the agent crashed. A crash also loses the newest few entries."""
    rng, fate, crashes = random.Random(seed), random.Random(f"fate {seed}"), 0
    with Bench(Runner, name=str(seed)) as bench:
        for key in "ab":
            args = TypeAdapter(dict).dump_json({"program": generate(rng)}).decode()
            bench.add(e.Invoke(key=key, method="run", args=args, digest="", caller=""))
    log = bench.log
    accepted = len(log)
    while True:
        with Bench(Runner, log) as bench:
            while crashes == CRASHES or fate.random() >= crash_chance:
                if not _append_one(bench, seed):
                    return bench.log, crashes
        log, crashes = bench.log[: max(accepted, len(bench.log) - fate.randrange(4))], crashes + 1


def _append_one(bench, seed):
    """What comes next follows from the seed and the log alone, whichever copy is running."""
    state, rng = bench.state, random.Random(f"{seed} {len(bench.log)}")
    if outputs := bench.machine.outputs:
        return bench.add(outputs[0])
    if state.running and not state.cancelling and rng.random() < 0.01:
        return bench.add(e.Cancel(invocation=state.running.index, by="chance"))
    now, wake_at = bench.log[-1].at + rng.choice([0, 1, SECOND // 2]), bench.machine.wake_at
    end = _end(rng.choice(list(state.calls.values())), rng) if state.calls else None
    if wake_at and (end is None or rng.random() < 0.3):
        # The timer falls due: alone, or at the very instant of a result.
        now, end = max(now, wake_at), rng.choice([end, None])
    event = next_event(state, end, wake_at, now)
    return event and bench.add(event, now)


def _end(call, rng):
    if call.abandoned:
        return abandoned(call.start.index)
    failed = Result.failed("error", "Broken", "by chance")
    result = failed if rng.random() < 0.15 else Result.ok(f'"{rng.random()}"')
    return e.End(start=call.start.index, **dict(result))


def agrees(log):
    try:
        with Bench(Runner, log) as bench:
            return not bench.machine.changed_results and not bench.machine.outputs
    except Diverged:
        return False


if __name__ == "__main__":
    if sys.argv[1] == "record":
        for seed in range(int(sys.argv[2])):
            print(LOG.dump_json(play(seed)[0]).decode())
    else:
        # Backwards, so that no agent meets the process in the state in which it was recorded.
        print(sum(agrees(LOG.validate_json(line)) for line in reversed(sys.stdin.readlines())))
