"""To run other seeds: PERDURE_SEEDS=17, or PERDURE_SEEDS=1000-5000."""

import itertools
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from perdure_replay import loop
from perdure_replay.divergence import Diverged
from perdure_replay.entropy import Entropy
from tests.unit.replay import programs
from tests.unit.replay.simulation import play

FIRST, _, LAST = os.environ.get("PERDURE_SEEDS", "0-119").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1)


def check(seed):
    """Returns the log, and how many crashes it came through."""
    again = f"PERDURE_SEEDS={seed} pytest tests/unit/replay/test_random_programs.py -k same_log"
    calm, _ = play(seed)
    try:
        crashed, crashes = play(seed, crash_chance=8 / len(calm))
    except Diverged as error:
        raise AssertionError(f"{again}\n{error}") from None
    for expected, found in itertools.zip_longest(calm, crashed):
        assert found == expected, again
    return calm, crashes


def test_a_program_that_crashes_anywhere_writes_the_same_log():
    logs, crashes = zip(*map(check, SEEDS), strict=True)
    finishes = [entry for log in logs for entry in log if entry.kind == "finish"]
    assert len(finishes) == 2 * len(SEEDS)
    assert [each.error for each in finishes if each.outcome not in ("ok", "cancelled")] == []
    if len(SEEDS) > 100:
        assert sum(crashes) > 3 * len(SEEDS)
        traces = "".join(each.result or "" for each in finishes)
        assert [form for form in programs.LEAVES | programs.BRANCHES if form not in traces] == []
        assert {"abandon", "abort", "wake"} <= {entry.kind for log in logs for entry in log}


_real_chance = random.Random(0)


def _hash_by_chance(task):
    """As an address would be."""
    if not hasattr(task, "salt"):
        task.salt = _real_chance.getrandbits(30)
    return task.salt


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (loop._Task, "__hash__", _hash_by_chance),
        (Entropy, "urandom", lambda _, module, size: _real_chance.randbytes(size)),
    ],
    ids=["the order of tasks", "randomness"],
)
def test_it_fails_when_the_core_is_broken(monkeypatch, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=r"PERDURE_SEEDS=\d+ pytest"):
        list(map(check, range(50)))


def test_logs_replay_in_another_process_with_the_same_hash_seed(pytestconfig):
    def simulate(hash_seed, *args, logs=None):
        return subprocess.run(
            [sys.executable, "-m", "tests.unit.replay.simulation", *args],
            cwd=pytestconfig.rootpath,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            input=logs,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout

    logs = simulate("0", "record", "40")
    with ThreadPoolExecutor() as pool:
        same, other = pool.map(lambda seed: int(simulate(seed, "replay", logs=logs)), "01")
    assert same == 40
    assert other < 40  # Sets of strings are in play.
