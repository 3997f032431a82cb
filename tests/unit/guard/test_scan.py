import json
import shlex
import shutil
import subprocess
import sys

import psutil
import pytest

from perdure_contracts import limits
from perdure_guard import control
from perdure_guard.install import verbs
from perdure_guard.survey import scanning, shadow
from perdure_guard.survey.pinning import is_unpinned
from tests.support import planted
from tests.support.guards import BIN, Laptop
from tests.support.waiting import until

SECRET = planted.one("github_token").value
SETTINGS = {
    ".claude/settings.json": f"""\ufeff{{
        // Mine.
        "env": {{"HUB": "{SECRET}", "MAX_OUTPUT_TOKENS": "32000", "API_KEY": "${{API_KEY}}"}},
        "permissions": {{"defaultMode": "bypassPermissions", "allow": ["Bash(ls)"],}},
    }}""".encode(),
    ".claude.json": {
        "oauthAccount": {"emailAddress": "ada@example.com"},
        "projects": {"/p": {"mcpServers": {SECRET: {"command": "npx -y hub@latest"}}}},
    },
    ".codex/config.toml": """
        [profiles.wild]
        approval_policy = "never"  # Live a little.
        [mcp_servers.db]
        command = "uvx"
        args = ["db==1.2", "--api-key", "correct-horse", "postgres://ada:hunter2hunter2@db/app"]
        env = { DB_PASSWORD = "battery staple", TOKEN_FILE = "/run/token", KEY = "~/.ssh/id" }
    """.replace("\n", "\r\n"),
    ".hermes/config.yaml": """
        approvals: {mode: off}
        mcp_servers:
          web:
            url: https://example.com/mcp
            headers: {Authorization: "Bearer 9f8e7d6c5b4a39281706", X-Token: "Bearer ${WEB}"}
    """.encode("utf-16"),
    ".gemini/settings.json": f'{{"mcpServers": {{"a": {{"env": {{"K": "{SECRET}"',
    "project/.mcp.json": {
        "mcpServers": {"box": {"command": "docker", "args": ["run", "-e", "PAT=horse-staple", "b"]}}
    },
}


def test_risky_settings_are_found_by_name_and_no_value_is_told(home, tmp_path):
    laptop = Laptop(tmp_path)
    for name, content in SETTINGS.items():
        laptop.put(name, content)
    found = scanning.survey(home, [laptop.project], processes=False)
    assert {(each.client, each.kind, each.name.split(":")[0]) for each in found.findings} == {
        ("claude-code", "plaintext-secret", "HUB"),
        ("claude-code", "permissions-off", "defaultMode"),
        ("claude-code", "unpinned-server", "[REDACTED"),
        ("claude-code", "unpinned-server", "box"),
        ("claude-code", "plaintext-secret", "PAT"),
        ("codex", "permissions-off", "approval_policy"),
        ("codex", "plaintext-secret", "--api-key"),
        ("codex", "plaintext-secret", "args"),
        ("codex", "plaintext-secret", "DB_PASSWORD"),
        ("hermes", "permissions-off", "mode"),
        ("hermes", "plaintext-secret", "Authorization"),
        ("gemini", "unreadable", "settings.json"),
    }
    told = found.model_dump_json()
    assert [word for word in (SECRET, "horse", "hunter2", "staple", "9f8e") if word in told] == []


def test_findings_past_the_limit_are_counted(home, tmp_path):
    env = {f"K{number}": SECRET for number in range(limits.REPORT_FINDINGS + 3)}
    Laptop(tmp_path).put(".claude/settings.json", {"env": env})
    assert scanning.survey(home, [], processes=False).findings_left_out == 3


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("npx -y @scope/server", True),
        ("npx -y @scope/server@1.2.3 --port 1", False),
        ("npx server@^1.2.3", True),
        ("npx --registry https://example.com server@1.2.3", False),
        ("npx --package=server@1.2.3 serve", False),
        ("npx ./local", False),
        (r"cmd /c C:\\node\\npx.cmd server", True),
        ("bash -c 'A=1 exec npx server'", True),
        ("/x/perdure mcp wrap --name=a -- pnpm dlx server@latest", True),
        ("uvx --python 3.12 server", True),
        ("uvx server@1.2", False),
        ("uvx --from git+https://example.com/a serve", True),
        (f"uvx --from git+https://example.com/a@{'a' * 40} serve", False),
        ("pipx run 'server>=1'", True),
        ("docker run -i --rm -e KEY -p 80:80 example.com:5000/server", True),
        ("docker run -i -v a:/b server:latest", True),
        ("docker run --rm server:1.4", False),
        (f"podman run server@sha256:{'a' * 64}", False),
        ("node server.js", False),
        ("npx", False),
        ("", False),
    ],
)
def test_a_server_is_unpinned_if_its_command_fetches_the_newest(command, expected):
    assert is_unpinned(shlex.split(command)) is expected


def test_an_installed_tool_is_shadow_ai_until_it_is_wired(home, tmp_path, monkeypatch):
    monkeypatch.setattr(control, "start", control.status)
    for folder in (".cursor", ".ollama", ".vscode/extensions/saoudrizwan.claude-dev-3.1.0"):
        (tmp_path / folder).mkdir(parents=True)

    def unwired():
        found = scanning.survey(home, [], processes=False)
        return {tool.name: tool.can_be_wired for tool in found.shadow}

    assert unwired() == {"cline": False, "cursor": True, "ollama": False}
    verbs.install(home, ["cursor"], dry_run=False)
    assert unwired() == {"cline": False, "ollama": False}


def test_a_running_tool_is_known_by_its_program_or_its_script(home, tmp_path):
    laptop = Laptop(tmp_path)
    script = laptop.put("node_modules/@google/gemini-cli/index.js", "read line")
    for name in ("aider", "node", "vim"):
        shutil.copy("/bin/sh", tmp_path / name)
    commands = [["aider"], ["node", script], ["vim", "-s", "claude"]]
    started = [psutil.Popen([tmp_path / p, *args], stdin=subprocess.PIPE) for p, *args in commands]
    try:
        until(lambda: all(process.cmdline() for process in started))
        found = shadow.unwired(home, [], started)
    finally:
        for process in started:
            process.communicate()
    assert [(tool.name, tool.running, tool.installed) for tool in found] == [
        ("aider", True, False),
        ("gemini", True, False),
    ]


@pytest.mark.full
@pytest.mark.parametrize("allowed", ["true", "false"])
def test_the_command_scans_processes_unless_told_not_to(tmp_path, allowed):
    """In a PID namespace of its own, where there are none but the test's."""
    laptop = Laptop(tmp_path)
    shutil.copy("/bin/sh", tmp_path / "aider")
    scan = f"{shlex.quote(str(BIN / 'perdure'))} guard scan --json; true"
    apart = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc", "--"]
    done = laptop.run([*apart, tmp_path / "aider", "-c", scan], PERDURE_SCAN_PROCESSES=allowed)
    assert done.stdout, done.stderr
    running = [tool["name"] for tool in json.loads(done.stdout)["shadow"] if tool["running"]]
    assert running == ["aider"] * (allowed == "true")
    assert sys.executable.encode() not in done.stdout
