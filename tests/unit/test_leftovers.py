import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("script", "patience", "status", "said"),
    [
        ("true", "0", 0, ""),
        ("exit 3", "0", 3, ""),
        ("(setsid sh -c 'sleep 0.4 & exec sleep 0.2' &); true", "60", 0, ""),
        ("(setsid sleep 600 &); true", "0", 1, "Left running, and now killed:"),
    ],
)
def test_a_run_fails_if_it_leaves_a_process(pytestconfig, script, patience, status, said):
    command = [sys.executable, "-m", "tests.support.leftovers", patience, "sh", "-c", script]
    done = subprocess.run(
        command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr[:29]) == (status, said)
