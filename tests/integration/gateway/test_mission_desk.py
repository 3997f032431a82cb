"""The desk, with a small script in the place of the mission's process."""

import asyncio
import json
import sys

import pytest

from perdure_contracts import limits
from perdure_contracts.mission import Launcher, Run
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.mission.desk import Desk
from perdure_gateway.mission.shelf import Shelf
from tests.support.waiting import eventually

SHOW = """import json, os, sys
def show(state, **more): print(json.dumps({"began_at": "", "state": state, **more}), flush=True)
"""
PAUSE = 'show("paused")\nif sys.stdin.readline(): show("passed")'


def desk_for(script, folder, **options):
    command = [sys.executable, "-S", "-c", SHOW + script]
    return Desk(Launcher(command=command, env={"PERDURE_GIVEN": "1"}, folder=folder), **options)


async def once(desk, state):
    await eventually(lambda: json.loads(desk.view())["run"]["state"] == state)
    return json.loads(desk.view())


def refusal(act, *args):
    with pytest.raises(Refusal) as refused:
        act(*args)
    return refused.value


async def test_one_mission_runs_at_a_time_and_is_resumed_once(tmp_path):
    desk = desk_for(PAUSE, tmp_path)
    assert refusal(desk.resume, "").code == Code.CONFLICT
    desk.start("")
    run_id = (await once(desk, "paused"))["id"]
    assert "under way" in refusal(desk.start, run_id).detail
    assert refusal(desk.resume, "another").code == Code.CONFLICT
    desk.resume(run_id)
    assert refusal(desk.resume, run_id).code == Code.CONFLICT
    await once(desk, "passed")
    assert "since you looked" in refusal(desk.start, "").detail


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ('show("running")', "ended before"),
        ('print("no run")', "understood"),
        (f'show("running", note="x" * {limits.MISSION_RUN_BYTES})', "understood"),
    ],
    ids=["dies", "babbles", "floods"],
)
async def test_a_process_that_goes_wrong_fails_its_run_and_frees_the_desk(tmp_path, script, error):
    desk = desk_for(script, tmp_path)
    desk.start("")
    view = await once(desk, "failed")
    assert error in view["run"]["error"]
    desk.start(view["id"])
    await once(desk, "failed")


async def test_the_process_gets_none_of_the_gateways_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("PERDURE_ADMIN_TOKEN", "the gateway's")
    names = '" ".join(name for name in os.environ if name.startswith("PERDURE_"))'
    desk = desk_for(f'show("passed", note={names})', tmp_path)
    desk.start("")
    assert (await once(desk, "passed"))["run"]["note"] == "PERDURE_GIVEN"


async def test_closing_waits_for_the_process_to_clear_up(tmp_path):
    desk = desk_for(f"{PAUSE}\nos.mkdir(sys.argv[1])", tmp_path)
    desk.start("")
    run_id = (await once(desk, "paused"))["id"]
    await desk.close()
    assert (tmp_path / run_id).is_dir()


async def test_visitors_see_nothing_of_the_host_and_must_let_it_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MISSION_REST_SECONDS", 1000)
    desk = desk_for('show("failed", error="/srv/x", files=["logs/x"])', tmp_path, shared=True)
    desk.start("")
    view = await once(desk, "failed")
    assert b"/x" not in desk.view()
    assert refusal(desk.start, view["id"]).code == Code.OVERLOADED


async def test_watchers_are_bounded_and_all_hear_of_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MISSION_WATCHERS", 3)
    desk = desk_for(PAUSE, tmp_path)
    *waiting, extra = (asyncio.create_task(desk.watch(0, 1000)) for _ in range(4))
    with pytest.raises(Refusal, match="Too many"):
        await extra
    desk.start("")
    assert all(json.loads(view)["id"] for view in await asyncio.gather(*waiting))
    await once(desk, "paused")
    await desk.close()


def test_a_gateway_that_was_given_no_command_says_what_to_run():
    desk = Desk(None)
    assert json.loads(desk.view())["can_run"] is False
    assert "perdure demo --web" in refusal(desk.start, "").detail


def test_the_shelf_keeps_the_newest_runs_and_gives_only_their_own_files(tmp_path):
    ids = [f"20000101-0000{second:02}-abcd" for second in range(limits.MISSION_RUNS + 1)]
    for name in (*ids, "notes"):
        (tmp_path / name).mkdir()
        run = Run(began_at="", state="passed", files=["report.json"])
        (tmp_path / name / "run.json").write_text(run.model_dump_json())
        (tmp_path / name / "report.json").write_text("{}")
    (tmp_path / ids[-1] / "run.json").write_text("cut off")
    shelf = Shelf(tmp_path)
    shelf.make_room()
    assert sorted(path.name for path in tmp_path.iterdir()) == [*ids[2:], "notes"]
    assert [run.id for run in shelf.runs()] == ids[-2:1:-1]
    assert shelf.file(ids[2], "report.json") == b"{}"
    assert refusal(shelf.file, ids[2], "../notes/report.json").code == Code.NOT_FOUND
