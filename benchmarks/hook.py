"""What a hook adds to a bare Python start, with the starter rules in a throw-away home.

    python -m benchmarks.hook [RUNS]

The commands take turns, so that a busy machine slows them alike.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from perdure_gate.starter import STARTER_RULES
from perdure_guard import control
from perdure_guard.home import GuardHome
from perdure_guard.install import launchers

CALL = {
    "session_id": "benchmark",
    "transcript_path": "",
    "cwd": "/work",
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "tool_input": {"command": "git status --short && pytest -q tests | tail -20"},
}
PAYLOAD = json.dumps(CALL).encode()


class Took(NamedTuple):
    """In milliseconds."""

    wall: float
    cpu: float


def timed(command: list[str], env: dict[str, str]) -> Took:
    def now() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    began = now()
    subprocess.run(command, input=PAYLOAD, env=env, capture_output=True, check=True)
    return Took(*((end - start) * 1000 for start, end in zip(began, now(), strict=True)))


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    with tempfile.TemporaryDirectory() as folder:
        home, env = GuardHome(folder), {"PERDURE_HOME": folder, "PATH": os.defpath}
        launcher = Path(folder, "launcher")
        launcher.write_text(launchers.scripts(home)[launchers.hook_path(home)])
        launcher.chmod(0o700)
        commands = {
            "python -c pass": [sys.executable, "-c", "pass"],
            "As installed": [str(launcher), "claude-code", "PreToolUse"],
            "perdure-hook": [str(Path(sys.executable).with_name("perdure-hook")), "claude-code"],
        }
        (rules := Path(folder, "rules.yaml")).write_bytes(STARTER_RULES)
        daemon = psutil.Process(control.start(home, rules=str(rules))["pid"])
        try:
            idle = sum(daemon.cpu_times()[:2])
            rounds = [[timed(each, env) for each in commands.values()] for _ in range(runs)]
            daemons = (sum(daemon.cpu_times()[:2]) - idle) * 1000 / (2 * runs)
            control.stop(home)
            alone = timed(commands["As installed"], env)
            control.start(home)
        finally:
            control.stop(home)
    print(f"{'Median ms':<16}{'wall':>8}{'added':>8}{'CPU':>8}{'added':>8}")
    for place, name in enumerate(commands):
        cells = (
            statistics.median(
                each[place][clock] - (each[0][clock] if added else 0) for each in rounds
            )
            for clock in (0, 1)
            for added in (False, True)
        )
        print(f"{name:<16}" + "".join(f"{cell:8.1f}" for cell in cells))
    print(f"The daemon's CPU for a call, with recording and signing: {daemons:.1f} ms")
    print(f"With the daemon down, once: {alone.wall:.0f} ms, and {alone.cpu:.0f} ms of CPU")


if __name__ == "__main__":
    main()
