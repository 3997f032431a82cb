"""What it costs to start perdure, and to leave it running."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import usage
from benchmarks.figures import Figure, at_most, figure, scaled
from perdure_cli import servers
from perdure_cli.stack import LocalStack
from perdure_gate.starter import STARTER_RULES

_PERDURE = Path(sys.executable).with_name("perdure")
_SETTLE_SECONDS = 10
_IDLE_SECONDS = 5
_STARTS = {
    "`import perdure`": ((sys.executable, "-c", "import perdure"), at_most(200)),
    "`from perdure import agent`": ((sys.executable, "-c", "from perdure import agent"), None),
    "`perdure --help`": ((_PERDURE, "--help"), at_most(300)),
}


def prepare() -> dict[str, str]:
    return {each.title: servers.require(each).version for each in (servers.NATS, servers.POSTGRES)}


def _seconds(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


@contextlib.contextmanager
def _new_home() -> Iterator[LocalStack]:
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder:
        stack = LocalStack(Path(folder, "home"))
        os.environ["PERDURE_HOME"] = str(stack.home)
        for elsewhere in ("PERDURE_URL", "PERDURE_TOKEN"):
            os.environ.pop(elsewhere, None)
        try:
            yield stack
        finally:
            stack.down()


def _first_result(stack: LocalStack) -> dict[str, float]:
    """The seconds of each command."""
    (rules := stack.home.with_name("starter.yaml")).write_bytes(STARTER_RULES)
    return {
        "up": _seconds(_PERDURE, "up", "--detach"),
        "rules apply": _seconds(_PERDURE, "rules", "apply", rules),
        "deploy": _seconds(_PERDURE, "deploy", Path(__file__).with_name("app")),
        "invoke": _seconds(_PERDURE, "invoke", "bench/Stepper/first", "run", '{"steps": 1}'),
    }


def _idle(stack: LocalStack, rounds: int) -> Iterator[Figure]:
    status = stack.status()
    assert status
    supervisor, shares = [status.processes[0].pid], []
    time.sleep(_SETTLE_SECONDS)
    for _ in range(rounds):
        before = usage.cpu_seconds(supervisor)
        time.sleep(_IDLE_SECONDS)
        shares.append(100 * (usage.cpu_seconds(supervisor) - before) / _IDLE_SECONDS)
    yield figure("The idle stack's CPU", shares, "% of a core", at_most(3))
    yield figure("The idle stack's memory", usage.megabytes(supervisor), "MB", at_most(800))


def figures(scale: float) -> Iterator[Figure]:
    for name, (command, target) in _STARTS.items():
        turns = [
            (1000 * _seconds(*command), 1000 * _seconds(sys.executable, "-c", ""))
            for _ in range(scaled(9, scale, 2))
        ]
        ours, bare = zip(*turns, strict=True)
        yield figure(name, ours, "ms", target, {"A bare Python start": bare})
    firsts, rounds = [], scaled(3, scale)
    while len(firsts) < rounds:
        with _new_home() as stack:
            firsts.append(_first_result(stack))
            if len(firsts) == rounds:
                totals = [sum(each.values()) for each in firsts]
                yield figure("`perdure up` to the first result", totals, "s", at_most(5))
                for name in firsts[0]:
                    yield figure(f"Of that, `{name}`", [each[name] for each in firsts], "s")
                yield from _idle(stack, rounds)
