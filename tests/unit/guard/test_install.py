import json
import plistlib
import stat
import tomllib
from pathlib import Path

import pytest
import yaml

from perdure_contracts.problems import Refusal
from perdure_guard import control, doctor, routes
from perdure_guard.clients import CLIENTS
from perdure_guard.install import login, verbs
from perdure_guard.install.jsonc import JsonText
from perdure_guard.install.plan import Installation

SETTINGS = {
    ".claude/settings.json": """{
    // Mine.
    "permissions": {"allow": ["Bash(ls)"]},
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "mine // é"}]} // Last.
        ],
    },
}
""",
    ".claude.json": '{"mcpServers":{"a":{"command":"npx","args":["-y","a"],"env":{"K":"v"}}},'
    '"projects":{"/p":{"mcpServers":{"b":{"command":"b"}}}}}',
    ".cursor/hooks.json": '{\n\t"version": 1,\n\t"hooks": {"stop": [{"command": "mine"}]}\n}',
    ".codex/config.toml": """# Mine.
model = "m"  # Fast.

[mcp_servers.a]
command = "npx"  # From npm.
args = ["-y", "a"]

[mcp_servers.a.env]
K = "v"

[mcp_servers.b]
command = "b"
""",
    ".copilot/mcp-config.json": '{"mcpServers": {}}\n',
    ".gemini/settings.json": "// Mine.\n{ /* None yet. */ }\n",
    ".gemini/antigravity/state": "",
    ".config/devin/config.json": "",
    ".hermes/config.yaml": """# Mine.
model:
  name: 'm'  # Fast.
plugins:
  enabled:
    - other
mcp_servers:
  a:
    command: npx
    args: ["-y", "a"]
""",
    ".openclaw/openclaw.json": "{\n  // Mine.\n  plugins: { allow: ['other'] },\n}\n",
}
SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.fixture(autouse=True)
def no_daemon(monkeypatch):
    monkeypatch.setattr(control, "start", control.status)


def lay_out(folder, encode=str.encode):
    for name, text in SETTINGS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode(text))


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if ".perdure" not in path.parts
    }


def install(home, *clients, dry_run=False):
    return verbs.install(home, list(clients), dry_run)


def uninstall(home, *clients):
    return verbs.uninstall(home, list(clients), dry_run=False)


def read(path):
    loads = {".toml": tomllib.loads, ".yaml": yaml.safe_load}.get(path.suffix)
    return loads(path.read_text()) if loads else JsonText(path.read_text()).data


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_install_finds_the_clients_can_be_run_twice_and_is_undone(home, tmp_path, saved_as):
    lay_out(tmp_path, SAVED_AS[saved_as])
    before = snapshot(tmp_path)
    shown = install(home, dry_run=True)
    assert (snapshot(tmp_path), Path(home.root).exists()) == (before, False)

    report = install(home)
    assert (report["clients"], report["faults"]) == ([*CLIENTS], [])
    assert report["changes"] == shown["changes"]
    wired = snapshot(tmp_path)
    for name in (".claude/settings.json", ".codex/config.toml", ".hermes/config.yaml"):
        text = wired[name].decode("utf-16" if saved_as == "powershell" else "utf-8-sig")
        assert wired[name] == SAVED_AS[saved_as](text.replace("\r\n", "\n"))
        assert "perdure" in text

    assert install(home)["changes"] == []
    assert snapshot(tmp_path) == wired
    uninstall(home)
    assert snapshot(tmp_path) == before


def test_the_users_settings_and_comments_stay(home, tmp_path):
    lay_out(tmp_path)
    install(home)
    for name, text in SETTINGS.items():
        for comment in ("Mine.", "// Last.", "# Fast.", "# From npm.", "/* None yet. */"):
            assert (comment in text) == (comment in (tmp_path / name).read_text()), name
    mine, ours = read(tmp_path / ".claude/settings.json")["hooks"]["PreToolUse"]
    assert mine["hooks"][0]["command"] == "mine // é"
    command = f"{home.path}/bin/perdure-hook claude-code PreToolUse"
    assert ours["hooks"] == [{"type": "command", "command": command, "timeout": 45}]
    [group] = read(tmp_path / ".gemini/settings.json")["hooks"]["BeforeTool"]
    assert group["hooks"][0]["timeout"] == 45_000
    assert read(tmp_path / ".hermes/config.yaml")["plugins"]["enabled"] == ["other", "perdure"]
    assert read(tmp_path / ".openclaw/openclaw.json")["plugins"]["allow"] == ["other", "perdure"]
    assert read(tmp_path / ".codex/config.toml")["mcp_servers"]["a"] == {
        "command": f"{home.path}/bin/perdure",
        "args": ["mcp", "wrap", "--name=a", "--client=codex", "--", "npx", "-y", "a"],
        "env": {"K": "v"},
    }
    projects = read(tmp_path / ".claude.json")["projects"]
    assert projects["/p"]["mcpServers"]["b"]["args"][-2:] == ["--", "b"]


def test_uninstall_keeps_what_the_user_has_changed_since(home, tmp_path):
    lay_out(tmp_path)
    names = [name for name, text in SETTINGS.items() if text]
    before = {name: read(tmp_path / name) for name in names}
    install(home)
    for name in names:
        with (tmp_path / name).open("a") as file:
            file.write("\n// Later.\n" if name.endswith(".json") else "\n# Later.\n")
    uninstall(home)
    assert {name: read(tmp_path / name) for name in names} == before
    assert [name for name in names if "Later." not in (tmp_path / name).read_text()] == []
    claude = ".claude/settings.json"
    assert (tmp_path / claude).read_text().startswith(SETTINGS[claude])


@pytest.mark.parametrize("later", ["", "// Later."])
def test_an_http_server_is_reached_through_the_guard_where_that_can_work(home, tmp_path, later):
    servers = {
        "a": {"url": "https://a.example/mcp", "headers": {"X": "y"}},
        "old": {"url": "https://a.example/events", "type": "sse"},
        "filled-in": {"url": "https://${HOST}/mcp"},
        "login": {"url": "https://ann:pw@a.example/mcp"},
    }
    (file := tmp_path / ".claude.json").write_text(json.dumps({"mcpServers": servers}))
    assert "127.0.0.1:PORT" in str(install(home, dry_run=True)["changes"])
    assert not Path(home.root).exists()
    install(home)
    [(url, route)] = routes.listed(home).items()
    assert (route.name, route.client, route.upstream) == ("a", "claude-code", servers["a"]["url"])
    assert read(file)["mcpServers"] == servers | {"a": servers["a"] | {"url": url}}
    assert install(home)["changes"] == []
    file.write_text(file.read_text() + later)
    uninstall(home)
    assert (read(file)["mcpServers"], routes.listed(home)) == (servers, {})


def test_a_file_that_was_empty_is_emptied_again_and_not_said_to_be_deleted(home, tmp_path):
    (tmp_path / ".codex").mkdir()
    (file := tmp_path / ".codex/hooks.json").touch()
    install(home, "codex")
    actions = {each["path"]: each["action"] for each in uninstall(home, "codex")["changes"]}
    assert (actions[str(file)], file.read_bytes()) == ("change", b"")


def test_uninstalling_one_client_leaves_the_others_wired(home, tmp_path):
    install(home, "codex", "devin")
    uninstall(home, "codex")
    assert not (tmp_path / ".codex").exists()
    assert [line[:2] for line in doctor.doctor(home)[1:]] == [("devin", "ok")]


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        (".claude/settings.json", '{\n"a": 1\n"b": 2}', "line 3 is not JSON"),
        (".claude/settings.json", '{"hooks": []}', "hooks is not a table"),
        (".claude/settings.json", '{"a": [1,', "line 1 is not JSON"),
        (".codex/config.toml", "model = ", "line 1"),
        (".hermes/config.yaml", "a: b\n c: secret", "line 2 is not YAML"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left(home, tmp_path, name, text, fault):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text(text)
    (tmp_path / ".cursor").mkdir()
    report = install(home)
    [said] = report["faults"]
    assert name in said
    assert fault in said
    assert report["clients"] == ["cursor"]
    assert snapshot((tmp_path / name).parent) == {Path(name).name: text.encode()}


def test_a_link_stays_a_link_and_a_command_of_the_users_stays_theirs(home, tmp_path):
    (tmp_path / ".claude/commands").mkdir(parents=True)
    (command := tmp_path / ".claude/commands/safely.md").write_text("Mine.")
    (real := tmp_path / "dotfiles.json").write_text("{}")
    real.chmod(0o640)
    (tmp_path / ".claude/settings.json").symlink_to(real)
    install(home)
    assert "perdure-hook" in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    uninstall(home)
    assert (real.read_text(), command.read_text()) == ("{}", "Mine.")


def test_an_unknown_client_or_none_at_all_is_refused(home):
    with pytest.raises(Refusal, match='Did you mean "claude-code"'):
        install(home, "claude-cod")
    with pytest.raises(Refusal, match="No coding client was found"):
        install(home)


def test_nothing_is_put_in_the_way_of_the_users_own_terminal(home, tmp_path):
    install(home, *verbs.CLIENTS)
    touched = {
        "/".join(name.split("/")[: 1 + name.startswith(".config/")]) for name in snapshot(tmp_path)
    }
    clients = ".claude .codex .config/devin .copilot .cursor .gemini .hermes .openclaw"
    assert touched == {*clients.split(), ".config", ".config/systemd"}


def test_the_daemon_is_set_to_start_at_login(home, tmp_path):
    install(home, "codex")
    units = tmp_path / ".config/systemd/user"
    assert '"perdure_guard" "serve"\n' in (units / "perdure-guard.service").read_text()
    wish = units / "default.target.d/perdure-guard.conf"
    assert wish.read_text() == "[Unit]\nWants=perdure-guard.service\n"
    [plist] = login.files(home, "darwin").values()
    job = plistlib.loads(plist.encode())
    assert (job["RunAtLoad"], job["EnvironmentVariables"]) == (True, {"PERDURE_HOME": home.root})


def test_doctor_claims_no_protection_that_is_not_there(home, tmp_path):
    install(home, "codex", "claude-code", "gemini", "devin")
    claude = tmp_path / ".claude/settings.json"
    claude.write_text(json.dumps(read(claude) | {"disableAllHooks": True}))
    (tmp_path / ".gemini/settings.json").write_text("{}")
    lines = {line.name: line for line in doctor.doctor(home)}
    grades = [lines[name].grade for name in ("codex", "claude-code", "gemini", "devin")]
    assert grades == ["failed", "failed", "failed", "ok"]
    assert "/hooks" in lines["codex"].fix
    assert "disableAllHooks" in lines["claude-code"].detail
    assert lines["gemini"].fix == "Run `perdure guard install gemini`."


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { a = { command = "npx", args = ["-y"] }, b = { command = "b" } }\n',
        '[mcp_servers]\na = { command = "npx", args = ["-y"] }\nb = {command="b"}\n',
        "mcp_servers.a.command = 'npx'\nmcp_servers.a.args = ['-y']\nmcp_servers.b.command = 'b'",
        '[mcp_servers]\nb.command = "b"\na.command = "npx"\na.args = ["-y"]\nb.cwd = "/"\n',
        '[mcp_servers.a]\ncommand = "npx"\nargs = [\n  # Yes.\n  "-y", # Always.\n]\n'
        '[mcp_servers.b.env]\nK = "v"\n[other]\nat = 2026-01-01\n[mcp_servers."b"]\ncommand = "b"',
    ],
    ids=["inline", "inline-servers", "dotted", "dotted-apart", "out-of-order"],
)
def test_toml_is_edited_in_each_of_its_spellings(home, tmp_path, text):
    (tmp_path / ".codex").mkdir()
    (file := tmp_path / ".codex/config.toml").write_text(text)
    assert install(home)["faults"] == []
    servers = read(file)["mcp_servers"]
    assert (servers["a"]["args"][4:], servers["b"]["args"][4:]) == (
        ["--", "npx", "-y"],
        ["--", "b"],
    )
    assert file.read_text().count("#") == text.count("#")
    file.write_text(file.read_text() + "\n# Later.\n")
    assert uninstall(home)["faults"] == []
    assert read(file) == tomllib.loads(text)


def test_an_edit_that_would_change_another_setting_is_not_made(home, tmp_path):
    text = "mcp_servers:\n  a: {command: a, args: &both [-v]}\n  b: {command: b, args: *both}\n"
    (tmp_path / ".hermes").mkdir()
    (file := tmp_path / ".hermes/config.yaml").write_text(text)
    [fault] = install(home)["faults"]
    assert ("YAML alias" in fault, file.read_text()) == (True, text)


@pytest.mark.parametrize("indent", [None, 2])
def test_no_key_from_the_settings_is_copied(home, tmp_path, indent):
    server = {"command": "a", "args": ["--key", "in-an-argument"], "env": {"K": "in-a-variable"}}
    text = json.dumps({"apiKey": "in-a-setting", "mcpServers": {"a": server}}, indent=indent)
    (file := tmp_path / ".claude.json").write_text(text)
    install(home)
    undo = Installation(home, dry_run=True).state.files[str(file)].undo
    assert b"in-a" not in b"".join(old for _, _, old in undo)
    uninstall(home)
    assert file.read_text() == text
