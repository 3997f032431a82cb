import json

import httpx
import pytest

from tests.e2e.cli.test_commands import running
from tests.e2e.gateway.mirroring import fresh_name
from tests.support.waiting import until

READ_HOME = "env(?agent) @ ?agent : read : HOME"
NO_WRITES = "filesystem(?agent) @ ?agent : write : /workspace/**"
FICKLE = """
import os
import perdure

SEEN = []

@perdure.tool
async def echo(text: str) -> str:
    return text

@perdure.agent
class Fickle:
    async def count(self) -> str:
        SEEN.append(os.getpid())
        return await echo(str(SEEN))
"""


@pytest.fixture
def desk(run):
    agent = f"desk/Desk/{fresh_name()}"
    run("invoke", agent, "note", '{"text": "a"}', "--key", "first")
    return agent


def test_a_promise_is_shown_while_awaited_and_completed_by_command_or_url(run, desk):
    run("invoke", desk, "await_", "--key", "k", "--no-wait")
    until(lambda: "promises     go\n" in run("agent", "show", desk).out)
    assert "not JSON" in run("promise", "complete", desk, "go", "yes", status=1).err
    run("promise", "complete", desk, "go", "-5")
    assert run("invoke", desk, "await_", "--key", "k").json == -5
    url = run("promise", "url", desk, "other").out.strip()
    httpx.post(url, json=[1], timeout=None, trust_env=False)
    assert run("invoke", desk, "await_", '{"name": "other"}').json == [1]


def test_schedules_are_added_listed_and_deleted(run, desk):
    once = run("invoke", desk, "note", "--at", "2999-01-01 09:00", "--zone", "Asia/Tokyo").json
    run("schedule", "add", desk, "note", "--cron", "0 9 1 1 *", "--key", "yearly")
    yearly, later = run("schedule", "list", desk, "--json").json
    assert (yearly["cron"], later["key"]) == ("0 9 1 1 *", once["key"])
    assert later["next"] == "2999-01-01T00:00:00.000000Z"
    assert "0 9 1 1 *" in run("agent", "show", desk).out
    assert 'Did you mean "yearly"?' in run("schedule", "delete", desk, "yearli", status=1).err
    run("schedule", "delete", desk, "yearly")
    assert "yearly" not in run("schedule", "list", desk).out
    assert "no time zone" in run("invoke", desk, "note", "--at", "2999-01-01 09:00", status=1).err


def test_progress_goes_to_standard_error_and_the_result_to_standard_output(run, desk):
    assert run("invoke", desk, "report", '{"values": [1, "é"]}', "--progress") == (
        '"done"\n',
        '1\n"é"\n',
    )
    failed = run("invoke", desk, "report", '{"values": [1], "fail": true}', "--progress", status=1)
    assert failed.err.startswith("1\nreport failed with ValueError: It went wrong.")
    assert run("invoke", desk, "read", "--progress").json == ["a"]


def test_a_queued_invocation_is_cancelled_by_key_and_the_running_one_without(run, desk):
    assert "running no invocation" in run("cancel", desk, status=1).err
    for key in ("running", "queued"):
        run("invoke", desk, "await_", "--key", key, "--no-wait")
    until(lambda: run("agent", "show", desk, "--json").json["promises"])
    run("cancel", desk, "queued")
    run("cancel", desk)
    for key in ("running", "queued"):
        assert "Cancelled" in run("invoke", desk, "await_", "--key", key, status=1).err


def test_an_agent_is_interrupted_resumed_and_deleted(run, desk):
    run("agent", "interrupt", desk)
    until(lambda: run("agent", "show", desk, "--json").json["status"] == "interrupted")
    assert run("agent", "resume", desk).out == f"{desk} is resumed, and is idle.\n"
    assert run("invoke", desk, "note").json == ["a", "x"]
    run("agent", "delete", desk)
    assert "was deleted" in run("oplog", desk, status=1).err


def test_resuming_an_agent_that_diverges_again_says_so_and_what_to_do(run, tmp_path):
    app = f"fickle-{fresh_name()}"
    (tmp_path / "perdure.yaml").write_text(
        f"app: {app}\nmodules: [fickle]\nagents: {{Fickle: {{tools: {{echo: {{}}}}}}}}"
    )
    (tmp_path / "fickle.py").write_text(FICKLE)
    run("deploy", tmp_path)
    run("invoke", agent := f"{app}/Fickle/f", "count")
    run("agent", "interrupt", agent)
    for _ in range(2):
        said = run("agent", "resume", agent, status=1)
        assert said.out == ""
        assert f"{agent} has stopped as diverged" in said.err
        assert "perdure replay" in said.err
    assert run("agent", "show", agent, "--json").json["status"] == "diverged"


def test_an_agent_is_forked_and_reverted(run, desk):
    for text in "bcd":
        run("invoke", desk, "note", json.dumps({"text": text}))
    bare, typed = fresh_name(), f"Desk/{fresh_name()}/x"
    run("agent", "fork", desk, bare)
    cut = run("agent", "fork", desk, typed, "--invocations", 3, "--json").json["to"]
    assert run("invoke", f"desk/Desk/{bare}", "read").json == list("abcd")
    assert run("invoke", f"desk/{typed}", "read").json == ["a"]
    assert "exists already" in run("agent", "fork", desk, bare, status=1).err
    assert "keeps its app and type" in run("agent", "fork", desk, "Safe/x", status=2).err
    run("agent", "revert", desk)
    assert run("invoke", desk, "read").json == list("abc")
    run("agent", "revert", desk, "--to", cut)
    assert run("invoke", desk, "read").json == ["a"]
    assert f"revert   to before #{cut}, by admin" in run("oplog", desk).out
    assert "inherited" not in run("oplog", f"desk/Desk/{bare}").out
    assert "inherited=" in run("oplog", f"desk/Desk/{bare}", "--full").out


def test_cards_are_granted_shown_and_revoked(run, desk, tmp_path):
    typed = run("card", "grant", desk, READ_HOME, "--deny", NO_WRITES).out.strip()
    (file := tmp_path / "card.yaml").write_text(f'upperBound:\n  positive: ["{READ_HOME}"]\n')
    filed = run("card", "grant", desk, "--file", file, "--json").json["id"]
    shown = run("card", "show", desk).out
    assert f"{typed}, granted by admin\n  allow    {READ_HOME}\n  deny     {NO_WRITES}\n" in shown
    assert f"{filed}, granted by admin\n  at most  {READ_HOME}\n" in shown
    run("card", "revoke", desk, typed)
    for unknown in ("nothing", "..", "a/b"):
        assert "holds no card" in run("card", "revoke", desk, unknown, status=1).err
    held = run("card", "show", desk, "--json").json
    assert ({card["id"] for card in held["cards"]}, held["revoked"]) == (
        {"initial", filed},
        [typed],
    )
    file.write_text("upperBound:\n  negatve: []\n")
    assert f"{file}:2" in run("card", "grant", desk, "--file", file, status=1).err


def test_logs_has_each_printed_line_and_nothing_else(run, desk):
    run("invoke", desk, "note", json.dumps({"text": "b\x1b[2J"}))
    lines = [line[25:] for line in run("logs", desk).out.splitlines()]
    assert lines == ["stdout   a", "stderr   noted", "stdout   b\\u001b[2J", "stderr   noted"]
    assert json.loads(run("logs", desk, "--json").out.splitlines()[0])["text"].strip() == "a"


def test_logs_follows_what_is_printed_later(stack, run, desk):
    with running(stack, "logs", desk, "--follow") as logs:
        assert logs.stdout.readline().endswith("stdout   a\n")
        run("invoke", desk, "note", '{"text": "later"}')
        assert any(line.endswith("stdout   later\n") for line in logs.stdout)


def test_a_snapshot_is_one_short_line_and_one_that_failed_is_a_warning(run):
    safe = f"desk/Safe/{fresh_name()}"
    run("invoke", safe, "keep", '{"text": "kept"}')
    until(lambda: "  snapshot\n" in run("oplog", safe).out)
    run("invoke", safe, "spoil")
    until(lambda: "No snapshot was taken" in run("logs", safe).out)
    until(lambda: "\nwarning " in run("agent", "show", safe).out)


@pytest.mark.parametrize(
    "command",
    [
        "invoke Desk/d note --zone UTC",
        "invoke Desk/d note --progress --no-wait",
        "schedule add Desk/d note",
        "agent revert Desk/d --to 3 --invocations 1",
        "agent update",
        "agent update Desk/d --all",
        "agent update Desk/d --app desk",
        "agent update Desk/d --by magic",
        "card grant Desk/d",
        "up --watch . --detach",
        "up --watch no-such-folder",
    ],
)
def test_options_that_do_not_fit_together_are_wrong_usage(run, command):
    assert "Error: Invalid value" in run(*command.split(), status=2).err
