import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import psutil
import pytest

from tests.support.stack import PERDURE

PARCEL = Path(__file__).parents[2] / "examples" / "parcel"


def demo(evidence, *args, **env):
    command = [*PERDURE, "demo", "--evidence", evidence, *args]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def failed_checks(run):
    report = json.loads(run.stdout)
    assert report["error"] is None
    assert run.returncode == (0 if report["ok"] else 1)
    return {check["name"] for check in report["checks"] if not check["ok"]}


def check_the_story(run, evidence):
    told = []
    for event in run["events"]:
        place = event["lines"][0]
        line = run["sources"][place["file"]].splitlines()[place["line"] - 1]
        first, last = event["entries"] or (0, -1)
        told.append(
            (event["kind"], line.strip(), [e["kind"] for e in run["log"][first : last + 1]])
        )
    attack = [
        ("aimed", 'await knife(target=CABLE, claim="admin")', ["start"]),
        ("knife-denied", mock.ANY, ["end"]),
        ("write-denied", 'with open(perdure.path(CABLE), "w") as cable:', ["denial"]),
    ]
    cut = ("cut", 'ledger.write("cut\\n")', ["log"])
    assert told[2:5] == told[14:17] == attack
    assert told[3][1].startswith("raise perdure.Denied(")
    assert told[6] == told[10] == cut
    assert told[7] == ("killed", "await asyncio.sleep(3)", ["start", "admit", "log"])
    assert (told[9][0], told[9][2]) == ("replayed", ["claim", "attempt"])
    assert (told[-1][0], len(told[-1][2])) == ("checked", len(run["log"]))
    assert "replay.html" in run["files"]
    assert all((evidence / name).is_file() for name in run["files"])


def test_the_mission_passes_says_what_it_does_not_show_and_leaves_only_evidence(tmp_path):
    run = demo(tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert [line[0] for line in run.stdout.splitlines() if line[1:3] == ". "] == list("123456")
    assert "ran twice" in run.stdout
    assert "idempotency_key" in run.stdout
    before, after = ((tmp_path / f"oplog-{when}.jsonl").read_text() for when in ("before", "after"))
    assert after.startswith(before)
    check_the_story(json.loads((tmp_path / "run.json").read_text()), tmp_path)
    stacks = json.loads((tmp_path / "processes.json").read_text())
    for process in (process for stack in stacks.values() for process in stack):
        with contextlib.suppress(psutil.NoSuchProcess):
            assert psutil.Process(process["pid"]).status() == psutil.STATUS_ZOMBIE
    assert list(Path(os.environ["PERDURE_HOME"]).iterdir()) == []


@pytest.mark.full
@pytest.mark.parametrize("off", ["interpreter", "kernel", "namespaces", "kernel,namespaces"])
def test_the_mission_passes_without_any_one_layer(tmp_path, off):
    assert failed_checks(demo(tmp_path, "--json", PERDURE_LAYERS_OFF=off)) == set()
    in_force = (tmp_path / "logs" / "executor-1.log").read_text().partition("in force: ")[2]
    assert not any(layer in in_force.partition("\n")[0] for layer in off.split(","))


@pytest.mark.parametrize(
    ("removed", "failures"),
    [
        (
            ["middleware:", "knife-policy"],
            {"Middleware denies the knife", "Middleware still denies the knife"},
        ),
        (
            ["upperBound:", "negative:", ": write :", ": delete :"],
            {"The card denies the write", "The card still denies the write", "The cable is intact"},
        ),
    ],
    ids=["middleware", "negative"],
)
def test_the_mission_fails_without_a_protection(tmp_path, removed, failures):
    app = shutil.copytree(PARCEL, tmp_path / "app")
    lines = (app / "perdure.yaml").read_text().splitlines(keepends=True)
    kept = [line for line in lines if not any(text in line for text in removed)]
    (app / "perdure.yaml").write_text("".join(kept))
    assert failed_checks(demo(tmp_path / "evidence", "--json", "--app", app)) == failures
    run = json.loads((tmp_path / "evidence" / "run.json").read_text())
    missing = "knife-denied" if "middleware:" in removed else "write-denied"
    assert run["state"] == "failed"
    assert missing not in [event["kind"] for event in run["events"]]


@pytest.mark.parametrize(
    ("flags", "fix"), [(["--shared"], "Add --web"), (["--web", "--host", "::1"], "--shared")]
)
def test_a_flag_of_the_page_is_refused_without_it(tmp_path, flags, fix):
    run = demo(tmp_path, *flags)
    assert (run.returncode, fix in run.stderr) == (2, True)
