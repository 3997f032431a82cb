"""`perdure chaos` itself, on real stacks."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from perdure_cli.chaos.faults import FAULTS
from tests.support.stack import PERDURE, stack_factory
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(900)

TOWN = Path(__file__).parents[1] / "apps" / "town"
RESENDING = ("--local", "--seed=0", "--faults=1", "--only=freeze-executor", "--json")
LOSSY = {"PYTHONPATH": str(Path(__file__).with_name("lossy"))}


@pytest.fixture(scope="module")
def running():
    with stack_factory() as new_stack:
        yield new_stack(executors=2, env=LOSSY)


def violations(report):
    return {check["name"]: check["violations"] for check in report["checks"] if not check["ok"]}


def test_a_running_stack_passes_and_is_left_as_it_was(running):
    result = running.cli("chaos", *RESENDING)
    report = json.loads(result.stdout)
    assert (report["ok"], report["evidence"]) == (True, None)
    assert report["faults"] == {"freeze-executor": 1}
    assert report["effects"] > 0
    assert "1/1 freeze-" in result.stderr
    assert running.status().ready
    assert json.loads(running.cli("agent", "list", "--app=perdure-chaos", "--json").stdout) == []


def test_without_the_compare_and_set_the_same_run_fails(new_stack, tmp_path):
    stack = new_stack(executors=2, env=LOSSY | {"PYTHON_BLIND_APPENDS": "1"})
    result = stack.cli("chaos", *RESENDING, "--settle=1", f"--evidence={tmp_path}", check=False)
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (1, False)
    assert (
        "does not follow the frame before it" in violations(report)["Each agent has one history"][0]
    )
    assert json.loads((tmp_path / "report.json").read_text()) == report
    assert (tmp_path / "operations.jsonl").stat().st_size > 0
    assert (tmp_path / "logs" / "executor-1.log").is_file()


def test_a_users_own_app_gets_the_checks_that_hold_for_any(running, tmp_path):
    lines = [
        {"agent": "Diarist/a", "method": "run", "args": {"script": "return 1"}},
        {"agent": "Diarist/a", "method": "look"},
        {"agent": "Citizen/b", "method": "run", "args": {"script": "1 / 0"}},
        {"agent": "Citizen/c", "method": "keep", "args": {"value": 1}, "wait": False},
        {"agent": "Visitor/d", "method": "keep", "args": {"value": 1}},
    ]
    (script := tmp_path / "script.jsonl").write_text("\n".join(map(json.dumps, lines)))
    words = ["chaos", "--local", f"--app={TOWN}", f"--script={script}"]
    said = running.cli(*words, "--seed=1", "--faults=1", "--only=kill-executor").stdout
    assert "pass  Nothing acknowledged is lost" in said
    assert "Money" not in said
    assert f"To repeat it: perdure chaos --seed=1 --faults=1 --app={TOWN}" in said

    script.write_text('{"agent": "Diarist/a", "method": "lok"}')
    result = running.cli(*words, check=False)
    assert result.returncode == 1
    assert 'Did you mean "look"?' in result.stderr
    assert "fill-disk is off: a stack of yours gets only signals" in result.stderr


def test_a_running_stack_is_never_damaged(running):
    result = running.cli("chaos", "--local", "--only=damage-frame,kill-meta-leader", check=False)
    assert result.returncode == 1
    assert "damage-frame cannot be injected here" in result.stderr
    assert "kill-meta-leader cannot be injected here: this stack has one NATS node" in result.stderr


def test_an_interrupted_run_wakes_what_it_froze(running):
    (oplog,) = map(psutil.Process, running.pids("oplog"))
    command = [*PERDURE, "chaos", "--local", "--only=freeze-oplog"]
    with subprocess.Popen(command, env=running.env) as run:
        try:
            until(lambda: oplog.status() == psutil.STATUS_STOPPED, timeout=300)
        finally:
            run.terminate()
    assert run.returncode != 0
    assert oplog.status() != psutil.STATUS_STOPPED


def test_a_stack_that_is_not_running_is_named(new_stack):
    result = new_stack(start=False).cli("chaos", "--local", check=False)
    assert result.returncode == 1
    assert "perdure is not running in" in result.stderr


@contextlib.contextmanager
def scratch_run(folder, *words):
    command, env = [*PERDURE, "chaos", "--json", *words], {**os.environ, "TMPDIR": str(folder)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as run:
        try:
            yield run
        finally:
            run.terminate()


@pytest.mark.full
def test_a_seeded_run_with_every_sort_of_fault_has_no_violation(tmp_path):
    slow = ["freeze-nats", "cut-nats"]  # They wait for elections, as split-nats does.
    faults = FAULTS.keys() - slow
    words = ["--seed=4", f"--faults={len(faults)}", f"--without={','.join(slow)}"]
    with scratch_run(tmp_path, *words) as run:
        report = json.loads(run.communicate()[0])
    assert report["ok"], json.dumps([violations(report), report["error"], report["evidence"]])
    assert report["faults_off"] == {}
    assert report["faults"] == dict.fromkeys(faults, 1)
    assert (run.returncode, list(tmp_path.iterdir())) == (0, [])


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process(tmp_path, number):
    def descendants_once_nats_runs():
        found = psutil.Process(run.pid).children(recursive=True)
        with contextlib.suppress(psutil.NoSuchProcess):
            return [one.name() for one in found].count("nats-server") == 3 and found

    with scratch_run(tmp_path) as run:
        started = until(descendants_once_nats_runs, timeout=300)
        run.send_signal(number)
        assert run.wait() != 0
    until(lambda: not any(map(lives, started)))
    assert number == signal.SIGKILL or list(tmp_path.iterdir()) == []


def lives(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
