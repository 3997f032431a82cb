import contextlib
import json
import shlex
import signal
import subprocess

import pytest

from tests.e2e.gateway.mirroring import fresh_name, with_mirror
from tests.support.stack import PERDURE
from tests.support.waiting import until


@pytest.fixture
def cli(stack):
    return with_mirror(stack).cli


@pytest.fixture
def agent():
    return f"Mirror/{fresh_name()} é/*"


@contextlib.contextmanager
def running(stack, *args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell starts its background jobs with SIGINT ignored, and children inherit that.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*PERDURE, *args], env=stack.env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_starter_app_runs_by_the_commands_that_init_prints(stack, tmp_path):
    printed = stack.cli("init", "My notes", cwd=tmp_path).stdout.splitlines()
    up, *rest = [shlex.split(line)[1:] for line in printed if line.startswith("  perdure ")]
    deployed, invoked, log = [stack.cli(*command, cwd=tmp_path).stdout for command in rest]
    assert up[0] == "up"
    assert "Notebook: add, read" in deployed
    assert invoked == "1\n"
    assert 'write_down {"note": "Buy tape"}' in log
    notes = stack.cli("agent", "cat", "my-notes/Notebook/mine", "/workspace/notes.txt")
    assert notes.stdout == "Buy tape\n"


def test_arguments_come_from_the_line_a_file_or_standard_input(cli, agent, tmp_path):
    (tmp_path / "args.json").write_text('{"value": [2]}')
    assert lines(cli("invoke", agent, "echo", '{"value": "é"}')) == ["é"]
    assert lines(cli("invoke", agent, "echo", f"@{tmp_path}/args.json")) == [[2]]
    assert lines(cli("invoke", agent, "echo", "-", "--json", input='{"value": 3}')) == [3]


def test_no_wait_prints_the_key_that_joins_the_invocation(cli, agent):
    [accepted] = lines(cli("invoke", agent, "count", "--no-wait"))
    assert accepted["agent"] == f"mirror/{agent}"
    assert lines(cli("invoke", agent, "count", "--key", accepted["key"]))[0][1] == 1


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["invoke", "Mirror/m", "crack", '{"message": "\\u001b[2J"}'], 1, "ValueError: \\u001b[2J"),
        (["invoke", "Mirror/m", "echo", "{value: 1}"], 1, "not JSON"),
        (["invoke", "Mirror/m", "echo", '{"value": "\udcff"}'], 1, "not UTF-8"),
        (["invoke", "Mirror/m", "echo", "@missing.json"], 1, "missing.json"),
        (["invoke", "Mirror/m"], 2, "METHOD"),
        (["deploy", "nowhere"], 1, "nowhere/perdure.yaml"),
        (["oplog", "Mirror/never-invoked"], 1, "never-invoked"),
        (["search", "\udcff"], 1, "not UTF-8"),
        (["token", "create", "x", "--role", "king"], 2, "operator"),
    ],
)
def test_an_error_is_a_message_and_a_status(cli, args, status, words):
    result = cli(*args, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr
    assert "Traceback" not in result.stderr


def test_with_no_stack_a_command_says_how_to_start_one(new_stack):
    result = new_stack(start=False).cli("invoke", "Mirror/m", "count", check=False)
    assert result.returncode == 1
    assert "run `perdure up`" in result.stderr
    assert "--key" not in result.stderr


def test_the_log_can_be_read_checked_and_searched(cli, agent):
    word = fresh_name()
    cli("invoke", agent, "shine", json.dumps({"text": word}))
    log = lines(cli("oplog", agent, "--json"))
    [start] = [entry for entry in log if entry["kind"] == "start"]
    assert f"{len(log)} entries" in cli("oplog", agent, "--check").stdout
    hits = until(lambda: lines(cli("search", word, "--agent", agent, "--kind", "start", "--json")))
    assert hits == [{"agent": f"mirror/{agent}", "entry": start}]
    assert len(cli("search", word, "--limit", "1").stdout.splitlines()) == 1


def test_follow_prints_new_entries_until_it_is_interrupted(stack, cli, agent):
    cli("invoke", agent, "count")
    with running(stack, "oplog", agent, "--follow") as follower:
        assert any("finish" in line for line in follower.stdout)
        cli("invoke", agent, "shine", '{"text": "later"}')
        assert any('ok "LATER"' in line for line in follower.stdout)
        follower.send_signal(signal.SIGINT)
        assert (follower.wait(), follower.stderr.read()) == (130, "")


def test_an_interrupted_invoke_names_the_key_to_join_it_by(stack, cli, agent):
    with running(stack, "invoke", agent, "shine", '{"text": "a", "seconds": 600}') as caller:
        log = until(lambda: lines(cli("oplog", agent, "--json", check=False)))
        caller.send_signal(signal.SIGINT)
        [key] = [entry["key"] for entry in log if entry["kind"] == "invoke"]
        assert caller.stderr.read().endswith(f"--key {key}\n")


@pytest.mark.parametrize("command", ["oplog {}", "agent cat {} /workspace/a", "agent ls {}"])
def test_a_closed_pipe_ends_a_command_in_silence(stack, cli, agent, command):
    cli("invoke", agent, "write", '{"path": "/workspace/a", "hexadecimal": "00"}')
    with running(stack, *(word.format(agent) for word in command.split())) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)


def test_an_agent_and_its_files_can_be_seen(cli, agent):
    path, content = "/workspace/a b&é.bin", bytes(range(256))
    args = {"path": path, "hexadecimal": content.hex(), "times": 1000}
    cli("invoke", agent, "write", json.dumps(args))
    assert cli("agent", "cat", agent, path, text=False).stdout == content * 1000
    [nodes] = lines(cli("agent", "ls", agent, "/workspace", "--json"))
    assert {"path": path, "kind": "file", "size": 256_000} in nodes
    name = agent.partition("/")[2]
    until(lambda: f"mirror/{agent}" in cli("agent", "list", "--name", name).stdout)
    until(lambda: "write" in cli("agent", "show", agent).stdout)


def test_a_token_has_its_role_until_it_is_revoked(stack, cli):
    name = fresh_name()
    assert cli("token").stdout == f"{stack.token}\n"
    token = cli("token", "create", name, "--role", "viewer").stdout
    as_viewer = {"env": stack.env | {"PERDURE_TOKEN": token}, "check": False}
    assert name in cli("token", "list").stdout
    assert cli("agent", "list", **as_viewer).returncode == 0
    assert "role is viewer" in cli("invoke", "Mirror/m", "count", **as_viewer).stderr
    cli("token", "revoke", name)
    assert "revoked" in cli("agent", "list", **as_viewer).stderr


def test_an_agent_that_has_stopped_says_why_and_so_does_a_resume_that_fails(cli, agent):
    result = cli("invoke", agent, "shatter", check=False)
    assert result.returncode == 1
    assert "perdure agent resume" in result.stderr
    again = cli("agent", "resume", agent, check=False)
    assert (again.returncode, again.stdout) == (1, "")
    assert "is parked again" in again.stderr
    assert "resume" in [entry["kind"] for entry in lines(cli("oplog", agent, "--json"))]
