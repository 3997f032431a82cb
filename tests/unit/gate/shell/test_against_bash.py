"""Real bash runs generated scripts, in which every program only logs how it was called."""

import os
import re
import shutil
import subprocess
import uuid

import pytest

from perdure_contracts.calls import Call, Tool, User
from perdure_gate.facts import facts_of
from tests.support.shell_scripts import PROGRAMS, WRAPPERS, Scripts

SEEDS = range(*map(int, os.environ.get("SHELL_SEEDS", "0:150").split(":")))

# One write a call, to a descriptor that is open for appending. p0 and p1 pass, p2 and p3 fail.
STAND_IN = """#!/bin/sh
line="$PWD\x1f${0##*/}"
for argument; do line="$line\x1f$argument"; done
printf '%s\x1e' "$line" >>"$CALLS"
case $0 in *[23]) exit 1; esac
"""


@pytest.fixture
def box(tmp_path):
    for folder in ("bin", "work/sub", "home"):
        (tmp_path / folder).mkdir(parents=True)
    for program in PROGRAMS:
        (tmp_path / "bin" / program).write_text(STAND_IN)
        (tmp_path / "bin" / program).chmod(0o755)
    for wrapper in WRAPPERS:
        (tmp_path / "bin" / wrapper).symlink_to(shutil.which(wrapper))
    return tmp_path.resolve()


def run_in_bash(script, box):
    """The folder and the words of each call. A `<(...)` may outlive bash, so no log is shared."""
    log = box / f"calls-{uuid.uuid4()}"
    log.touch()
    subprocess.run(
        [box / "bin/bash", "--norc", "-c", script],
        cwd=box / "work",
        env={"PATH": str(box / "bin"), "HOME": str(box / "home"), "CALLS": str(log)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
    )
    return [call.split("\x1f") for call in log.read_bytes().decode().split("\x1e")[:-1]]


def stays_in(box, found):
    """Damage can make a redirection out of a word such as `~/a` or `$x/c`."""
    return all(path.startswith((str(box), "/dev/null", "/dev/fd/")) for path in found.paths)


@pytest.mark.parametrize(("kind", "least"), [("script", 0.4), ("damaged", 0.15)])
def test_whatever_bash_runs_is_listed_unless_the_call_is_opaque(box, kind, least):
    compared = 0
    for seed in SEEDS:
        script = getattr(Scripts(seed), kind)()
        call = Call(tool=Tool(name="Bash", kind="shell"), user=User(home=str(box / "home")))
        found = facts_of(
            call.model_copy(update={"cwd": str(box / "work")}).with_args(command=script)
        )
        if found.opaque or not stays_in(box, found):
            continue
        listed = [[command["program"], *command["args"]] for command in found.commands]
        calls = run_in_bash(script, box)
        compared += bool(calls)
        for cwd, *words in calls:
            words = [re.sub(r"/dev/fd/\d+", "/dev/fd/63", word) for word in words]
            assert words in listed, f"SHELL_SEEDS={seed}:{seed + 1}\n{script}"
            if words[1:2] == ["a"]:
                assert f"{cwd}/a" in found.paths, f"SHELL_SEEDS={seed}:{seed + 1}\n{script}"
    # Calling everything opaque would be safe, and useless.
    assert compared >= int(least * len(SEEDS))
