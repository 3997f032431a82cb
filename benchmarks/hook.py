"""What a hook adds to a bare Python start, with the starter rules in a throw-away home.

The commands take turns, so that a busy machine slows them alike.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import usage
from benchmarks.figures import TENFOLD, Figure, at_most, figure, growth, memory_growth, scaled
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
FORBIDDEN = json.dumps(CALL | {"tool_input": {"command": "rm -rf /"}}).encode()
_FILE_BYTES = 300_000


def timed(command: list[str], env: dict[str, str], payload: bytes = PAYLOAD) -> float:
    """In milliseconds."""
    began = time.perf_counter()
    subprocess.run(command, input=payload, env=env, capture_output=True, check=True)
    return 1000 * (time.perf_counter() - began)


def with_large_calls(hook: list[str], env: dict[str, str], daemon: int) -> Iterator[Figure]:
    before, times, added = usage.megabytes([daemon]), [], []
    for size in (_FILE_BYTES, TENFOLD * _FILE_BYTES):
        text = "A line of a file.\n" * (size // 18)
        write = {"tool_name": "Write", "tool_input": {"file_path": "/work/notes", "content": text}}
        times.append([timed(hook, env, json.dumps(CALL | write).encode()) for _ in range(5)])
        added.append(usage.megabytes([daemon]) - before)
    yield growth("Time for a hook's call that writes 300 KB", *times)
    yield memory_growth("Memory added to the daemon by five of them", *added)


def figures(scale: float) -> Iterator[Figure]:
    runs = scaled(100, scale, least=5)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        home, env = GuardHome(folder), {"HOME": folder, "PERDURE_HOME": folder, "PATH": os.defpath}
        launcher = Path(folder, "launcher")
        launcher.write_text(launchers.scripts(home)[launchers.hook_path(home)])
        launcher.chmod(0o700)
        commands = (
            [sys.executable, "-c", "pass"],
            [str(launcher), "claude-code", "PreToolUse"],
            [str(Path(sys.executable).with_name("perdure-hook")), "claude-code"],
        )
        (rules := Path(folder, "rules.yaml")).write_bytes(STARTER_RULES)
        daemon = psutil.Process(control.start(home, rules=str(rules))["pid"])
        try:
            for hook in commands[1:]:
                said = subprocess.run(hook, input=FORBIDDEN, env=env, capture_output=True)
                assert b"wipe-system-or-home" in said.stdout + said.stderr, "The rules are off."
            idle = sum(daemon.cpu_times()[:2])
            rounds = [[timed(each, env) for each in commands] for _ in range(runs)]
            daemons = (sum(daemon.cpu_times()[:2]) - idle) * 1000 / (2 * runs)
            large = list(with_large_calls(commands[1], env, daemon.pid))
            control.stop(home)
            alone = timed(commands[1], env)
            control.start(home)  # So that the one which the hook started is there to be stopped.
        finally:
            control.stop(home)
    bare, *hooks = zip(*rounds, strict=True)
    for name, times in zip(("The installed hook", "`perdure-hook`"), hooks, strict=True):
        added = [ours - theirs for ours, theirs in zip(times, bare, strict=True)]
        yield figure(f"{name} adds", added, "ms", at_most(10), {"A bare Python start": bare})
    yield figure("The daemon's CPU for a hook's call, with its signing", daemons, "ms")
    yield figure("A hook with the daemon down", alone, "ms")
    yield from large
