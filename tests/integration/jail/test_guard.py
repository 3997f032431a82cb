"""The guard's daemon, its hook and the real `perdure jail`, together."""

import json
import sys

import pytest

from tests.support.clients import CLIENTS, heard
from tests.support.guards import Laptop
from tests.support.waiting import until

RULES = "rules: [{id: no-rm, when: 'commands.exists(c, c.program == \"rm\")', action: block}]"


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    with Laptop(tmp_path_factory.mktemp("laptop"), RULES) as laptop:
        laptop.put(".aws/credentials", "cloud")
        laptop.start()
        yield laptop


def ask(laptop, client, session, command):
    event, payload = CLIENTS[client].call(session, "shell", command, str(laptop.project))
    return laptop.hook(client, payload, event, DEVIN_PROJECT_DIR="/p" * (client == "devin"))


def rewritten(laptop, client, session, command):
    return CLIENTS[client].rewritten(json.loads(ask(laptop, client, session, command).stdout))


@pytest.mark.parametrize("client", sorted(set(CLIENTS) - {"hermes"}))
def test_a_shell_call_runs_in_the_jail_and_the_rules_judge_the_original(laptop, client):
    command = "cat ~/.aws/credentials; echo \"it's\" '$here' $PATH; exit 4"
    assert heard(client, ask(laptop, client, f"{client}-1", command)).outcome == "runs"
    ran = laptop.run(rewritten(laptop, client, f"{client}-2", command))
    assert (ran.returncode, ran.stdout) == (4, b"it's $here /usr/bin:/bin\n")
    assert b"it holds cloud or cluster credentials" in ran.stderr
    [entry] = laptop.record(f"{client}-2", "call")
    assert entry["call"]["args"]["command"] == command
    assert heard(client, ask(laptop, client, f"{client}-3", "rm a")).outcome == "denied"


def test_the_jail_imports_none_of_the_slow_modules(laptop):
    program = "from perdure_cli.entry import main; main()"
    ran = laptop.run([sys.executable, "-X", "importtime", "-c", program, "jail", "--", "true"])
    after_site = ran.stderr.decode().partition("| site\n")[2]
    imported = {line.split()[-1] for line in after_site.splitlines()}
    assert "perdure_sandbox.jail.entering" in imported
    assert not imported & {"collections", "enum", "functools", "json", "re", "socket", "typing"}


def test_a_command_that_claude_code_monitors_runs_in_the_jail(laptop):
    client, given = CLIENTS["claude-code"], {"command": "cat ~/.aws/credentials"}
    event, payload = client.call("monitor", "Monitor", given, str(laptop.project))
    said = json.loads(laptop.hook(client.name, payload, event).stdout)
    assert b"it holds cloud or cluster credentials" in laptop.run(client.rewritten(said)).stderr


def test_the_daemon_gives_the_policy_and_its_last_good_one_outlasts_it(tmp_path):
    with Laptop(tmp_path, RULES) as laptop:
        laptop.start()
        laptop.put("project/.env", "secret")

        def read():
            return laptop.perdure("jail", "--", "cat", ".env").stdout

        assert read() == "secret"
        laptop.put(".perdure/guard/jail.yaml", "deny_read: [.env]\nwrap: false")
        until(lambda: read() == "", "an answer in time")  # The jail does not wait for a slow one.
        assert ask(laptop, "claude-code", "s", "ls").stdout == b""
        laptop.put(".perdure/guard/jail.yaml", "deny_reed: []")
        assert read() == ""
        laptop.kill()
        assert read() == ""
