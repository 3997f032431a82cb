"""What it costs to start perdure, and to leave it running.

python -m benchmarks.startup
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from perdure_cli.stack import LocalStack

_RUNS = 9
_SETTLE_SECONDS = 5
_IDLE_SECONDS = 30
_PERDURE = ("-m", "perdure_cli")
_STARTS = {
    "a bare Python": ("-c", ""),
    "import perdure": ("-c", "import perdure"),
    "from perdure import agent, tool": ("-c", "from perdure import agent, tool"),
    "perdure --help": (*_PERDURE, "--help"),
}


def _python(*arguments: str | Path) -> float:
    """Run Python, and return the CPU time that it took."""
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, arguments
    return usage.ru_utime + usage.ru_stime


def _family(stack: LocalStack) -> list[psutil.Process]:
    status = stack.status()
    assert status
    supervisor = psutil.Process(status.processes[0].pid)
    return [supervisor, *supervisor.children(recursive=True)]


def _cpu_seconds(stack: LocalStack) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in _family(stack))


def starts() -> None:
    rounds = [[_python(*words) for words in _STARTS.values()] for _ in range(_RUNS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(_STARTS, medians, strict=True):
        print(f"{name}: {seconds * 1000:.0f} ms of CPU, {seconds / medians[0]:.1f} bare starts")


def first_result(stack: LocalStack) -> None:
    began = time.monotonic()
    spent = _python(*_PERDURE, "up", "--detach")
    spent += _python(*_PERDURE, "deploy", Path(__file__).with_name("app"))
    spent += _python(*_PERDURE, "invoke", "bench/Stepper/first", "run", '{"steps": 1}')
    wall, spent = time.monotonic() - began, spent + _cpu_seconds(stack)
    print(f"up, deploy and invoke in a new home: {wall:.1f} s, and {spent:.1f} s of CPU")


def idle(stack: LocalStack) -> None:
    time.sleep(_SETTLE_SECONDS)
    before = _cpu_seconds(stack)
    time.sleep(_IDLE_SECONDS)
    share = (_cpu_seconds(stack) - before) / _IDLE_SECONDS
    megabytes = sum(process.memory_full_info().pss for process in _family(stack)) / 1e6
    print(f"idle: {share:.1%} of a core, {megabytes:.0f} MB")


def main() -> None:
    starts()
    with tempfile.TemporaryDirectory(prefix="perdure-bench-") as folder:
        stack = LocalStack(Path(folder, "home"))
        os.environ["PERDURE_HOME"] = str(stack.home)
        for elsewhere in ("PERDURE_URL", "PERDURE_TOKEN"):
            os.environ.pop(elsewhere, None)
        try:
            first_result(stack)
            idle(stack)
        finally:
            stack.down()


if __name__ == "__main__":
    main()
