"""What the shell jail adds to a command, and how long a VM takes to open.

    python -m benchmarks.jail

Each command is run with and without the jail, in turns, in a throw-away home.
"""

import asyncio
import itertools
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from perdure_contracts.problems import Refusal
from perdure_contracts.sandbox import Run
from perdure_sandbox.vm.sandboxes import Sandboxes

_PERDURE = str(Path(sysconfig.get_path("scripts")) / "perdure")
_FILES = 2000
# What is measured, the script, and how many rounds.
_WORK = [
    ("`true`", "true", 40),
    (
        f"Make and remove {_FILES:,} files",
        f"seq {_FILES} | xargs touch; seq {_FILES} | xargs rm",
        5,
    ),
    (f"Read a file {_FILES:,} times", f"yes .git/HEAD | head -{_FILES} | xargs cat", 5),
]


def _milliseconds(words: list[str], project: Path, env: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(words, cwd=project, env=env, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - began) * 1000


def measure_jail(home: Path) -> None:
    project = home / "project"
    for folder in (project, *(home / f".tool{n}" for n in range(40)), home / ".ssh", home / ".aws"):
        folder.mkdir()
    for name in (".bashrc", ".profile", ".gitconfig", ".ssh/id_ed25519", ".aws/credentials"):
        (home / name).touch()
    env = {"HOME": str(home), "PATH": os.defpath}
    subprocess.run(["git", "init", "--quiet"], cwd=project, env=env, check=True)
    print(
        "| Command | Free, ms | Jailed, ms | Added, median | Added, least |\n|---|---|---|---|---|"
    )
    for title, script, rounds in _WORK:
        commands = (["sh", "-c", script], [_PERDURE, "jail", "--", "sh", "-c", script])
        turns = [[_milliseconds(words, project, env) for words in commands] for _ in range(rounds)]
        free, jailed = zip(*turns, strict=True)
        usual, slower = statistics.median(free), statistics.median(jailed)
        figures = (usual, slower, slower - usual, min(jailed) - min(free))
        print(f"| {title} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")
    starts = [_milliseconds([sys.executable, "-c", "pass"], project, env) for _ in range(20)]
    print(f"\nA bare Python start takes {statistics.median(starts):.1f} ms.")


async def measure_vm() -> None:
    sandboxes, rows = Sandboxes(), []
    for _ in range(3):
        times = [time.perf_counter()]
        vm = (await sandboxes.open("", [], ())).sandbox
        times.append(time.perf_counter())
        for command in ("true", "python -c pass"):
            await sandboxes.run("", Run(sandbox=vm, command=command))
            times.append(time.perf_counter())
        await sandboxes.close_all()
        rows.append([after - before for before, after in itertools.pairwise(times)])
    figures = (f"{statistics.median(column):.2f} s" for column in zip(*rows, strict=True))
    print(f"\n| Open a VM | Run `true` | Start Python |\n|---|---|---|\n| {' | '.join(figures)} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        measure_jail(Path(home))
    try:
        asyncio.run(measure_vm())
    except Refusal as refusal:
        print(f"\n{refusal}")


if __name__ == "__main__":
    main()
