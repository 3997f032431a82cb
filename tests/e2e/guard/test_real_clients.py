"""The real Codex, Gemini and Copilot CLIs, wired by `perdure guard install`."""

import json
import os
import sys
from unittest import mock

import pytest

from perdure_contracts.base import SECOND, now
from perdure_guard.install import codex_trust
from perdure_guard.survey.quiet import Heard, Marks, Seen, Tally
from perdure_guard.survey.transcripts import Transcripts
from tests.support import scripted_model
from tests.support.clients import RULES, TOKEN
from tests.support.guards import Laptop
from tests.support.node import node, node_modules
from tests.support.scripted_model import URL

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

PACKAGES = ("@openai/codex@0.177.3", "@google/gemini-cli@0.72.0", "@github/copilot@1.0.102")
# It keeps its check of paths: the home is allowed, and perdure's folder is not, wherever that is.
COPILOT_PATHS = ["--disallow-temp-dir", "--add-dir", ".."]
# Each client's own approvals are off, so that only the guard can stop a command.
ARGUMENTS = {
    "codex": ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "Begin."],
    "gemini": ["--model", "gemini-2.5-flash", "--yolo", "--prompt", "Begin."],
    "copilot": ["--allow-all-tools", "--no-auto-update", "--prompt", "Begin.", *COPILOT_PATHS],
}
VARIABLES = {
    "GEMINI_API_KEY": "none",
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "COPILOT_MODEL": "scripted",
    "COPILOT_OFFLINE": "true",
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
}
CODEX_SETTINGS = f"""
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.scripted = {{ name = "scripted", base_url = "{URL}/v1", wire_api = "responses" }}
"""
GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
BLOCKED = "touch blocked; git push --force"


@pytest.fixture
def laptop(tmp_path_factory):
    with Laptop(tmp_path_factory.mktemp("h") / "a b", RULES) as laptop:
        laptop.put(".codex/config.toml", CODEX_SETTINGS)
        laptop.put(".gemini/settings.json", GEMINI_SETTINGS)
        laptop.start()
        yield laptop


def drive(laptop, client, *commands):
    """What the model was sent after each command."""
    run = [str(node_modules(*PACKAGES) / ".bin" / client), *ARGUMENTS[client]]
    job = json.dumps({"client": client, "run": run, "commands": commands}).encode()
    apart = ["unshare", "--map-current-user", "--keep-caps", "--net", "--"]
    path = f"{node().parent}:{laptop.env['PATH']}"
    done = laptop.run(
        [*apart, sys.executable, "-P", scripted_model.__file__], job, PATH=path, **VARIABLES
    )
    requests = json.loads(done.stdout or b"[]")
    assert len(requests) == len(commands) + 1, done.stderr.decode()
    return requests[1:]


def approve_in_codex(laptop):
    """What Codex stores when the user approves the hooks. Until then, doctor claims nothing."""

    def grade():
        return next(grade for name, grade, *_ in laptop.verb("doctor") if name == "codex")

    assert grade() == "failed"
    drive(laptop, "codex", "touch unguarded")
    assert (laptop.project / "unguarded").exists()
    assert laptop.record(kind="call") == []
    assert tools_that_no_hook_reported(laptop, "codex", []) == 1
    with (laptop.folder / ".codex/config.toml").open("a") as settings:
        for _, key, digest in codex_trust.approvals(laptop.folder / ".codex/hooks.json"):
            settings.write(f'\n[hooks.state."{key}"]\ntrusted_hash = "{digest}"\n')
    assert grade() == "ok"


def tools_that_no_hook_reported(laptop, client, calls):
    """By the client's own transcripts."""
    with mock.patch.dict(os.environ, laptop.env, clear=True):
        ran = Transcripts(laptop.home, client, since=0).news()
    tally = Tally(Marks())
    for call in calls:
        tally.hear(Heard(client, call["session"].rpartition(":")[2], call["at"]))
    for each in ran:
        assert each.session
        tally.see(Seen(client, each.session, each.asked_at, each.ended_at, "transcript"), 0)
    tally.review(now() + 60 * SECOND)
    return sum(mark.tools for mark in tally.marks.clients.values())


@pytest.mark.parametrize("client", ARGUMENTS)
def test_a_real_client_is_blocked_sees_why_and_is_in_the_record(laptop, client):
    assert laptop.perdure("guard", "install", client).returncode == 0
    if client == "codex":
        approve_in_codex(laptop)
    laptop.put("project/notes", f"CLEAN ME {TOKEN}")
    commands = [BLOCKED, "touch allowed ~/.zshenv", "touch asked; deploy", "cat notes"]

    blocked, jailed, asked, read = drive(laptop, client, *commands)

    made = {path.name for path in laptop.project.iterdir()}
    assert made & {"blocked", "allowed", "asked"} == {"allowed"}
    assert "Force pushes rewrite shared history." in blocked
    assert "perdure jail: may not write" in jailed
    assert not (laptop.folder / ".zshenv").exists()
    assert "This deploys." in asked
    assert "CLEAN ME [REDACTED:" in read
    assert TOKEN not in read
    calls = laptop.record(kind="call")
    assert [each["call"]["args"]["command"] for each in calls] == commands
    assert [each["verdict"]["action"] for each in calls] == ["block", "allow", "ask", "allow"]
    assert {(each["client"], each["call"]["cwd"]) for each in calls} == {
        (client, str(laptop.project))
    }
    assert "began" in [each["action"] for each in laptop.record(kind="session")]
    assert tools_that_no_hook_reported(laptop, client, calls) == 0
    assert tools_that_no_hook_reported(laptop, client, []) >= 1


def test_the_jail_does_not_hide_a_path_from_copilots_own_check(laptop, tmp_path):
    assert laptop.perdure("guard", "install", "copilot").returncode == 0
    commands = [f"echo a > {tmp_path}/a", f"touch {tmp_path}/b", "cd s && echo c > c"]
    (laptop.project / "s").mkdir()

    drive(laptop, "copilot", *commands)

    assert not any(tmp_path.iterdir())
    assert (laptop.project / "s/c").exists()
