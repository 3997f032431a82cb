"""What a hook adds to a bare Python start, with the starter rules in a throw-away home.

    python -m benchmarks.hook [RUNS]

The commands take turns, so that a busy machine slows them alike.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def timed(command: list[str], env: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(
        command, input=json.dumps(CALL).encode(), env=env, capture_output=True, check=True
    )
    return (time.perf_counter() - began) * 1000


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
        control.start(home, rules=str(rules))
        try:
            rounds = [[timed(each, env) for each in commands.values()] for _ in range(runs)]
            control.stop(home)
            alone = timed(commands["As installed"], env)
            control.start(home)
        finally:
            control.stop(home)
    print(f"{'ms':<16}{'median':>8}{'added':>8}{'least':>8}")
    for place, name in enumerate(commands):
        times = [each[place] for each in rounds]
        added = statistics.median(each[place] - each[0] for each in rounds)
        print(f"{name:<16}{statistics.median(times):8.1f}{added:8.1f}{min(times):8.1f}")
    print(f"With the daemon down, once: {alone:.0f} ms")


if __name__ == "__main__":
    main()
