"""What the shell jail adds to a command, which runs with and without it in a throw-away home."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import TENFOLD, Figure, at_most, figure, growth, scaled

_PERDURE = str(Path(sysconfig.get_path("scripts")) / "perdure")


def _furnish(home: Path) -> None:
    tools = (home / f".tool{number}" for number in range(40))
    for folder in (home / "project", *tools, home / ".ssh", home / ".aws"):
        folder.mkdir()
    for name in (".bashrc", ".profile", ".gitconfig", ".ssh/id_ed25519", ".aws/credentials"):
        (home / name).touch()
    _milliseconds(home, "git", "init", "--quiet")


def _milliseconds(home: Path, *words: str) -> float:
    began, env = time.perf_counter(), {"HOME": str(home), "PATH": os.defpath}
    subprocess.run(words, cwd=home / "project", env=env, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - began) * 1000


def _in_turns(home: Path, script: str, rounds: int) -> tuple[list[float], list[float]]:
    free, jailed = [], []
    for _ in range(rounds):
        free.append(_milliseconds(home, "sh", "-c", script))
        jailed.append(_milliseconds(home, _PERDURE, "jail", "--", "sh", "-c", script))
    return free, jailed


def _churn(files: int) -> str:
    return f"seq {files} | xargs touch; seq {files} | xargs rm"


def figures(scale: float) -> Iterator[Figure]:
    many, few, files = scaled(40, scale, 2), scaled(5, scale, 2), scaled(200, scale)
    with tempfile.TemporaryDirectory() as folder:
        _furnish(home := Path(folder))
        added = [b - a for a, b in zip(*_in_turns(home, "true", many), strict=True)]
        bare = [_milliseconds(home, sys.executable, "-c", "pass") for _ in range(many // 2)]
        yield figure("Added to `true`", added, "ms", at_most(30), {"A bare Python start": bare})
        reading = f"yes .git/HEAD | head -{TENFOLD * files} | xargs cat"
        free, jailed = _in_turns(home, reading, few)
        yield figure(f"Read a file {TENFOLD * files:,} times", jailed, "ms", None, {"Free": free})
        free, jailed = _in_turns(home, _churn(TENFOLD * files), few)
        yield figure(
            f"Make and remove {TENFOLD * files:,} files", jailed, "ms", None, {"Free": free}
        )
        _, once = _in_turns(home, _churn(files), few)
        yield growth(f"Time to make and remove {files:,} files", once, jailed)
