import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("true", 0, ""),
        ("exit 3", 3, ""),
        ("(setsid sleep 600 &); true", 1, "Left running, and now killed:"),
    ],
)
def test_a_run_fails_if_it_leaves_a_process(pytestconfig, script, status, said):
    command = [sys.executable, "-m", "tests.support.leftovers", "0", "sh", "-c", script]
    done = subprocess.run(
        command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr[:29]) == (status, said)
