"""What `perdure guard install` leaves for clients to run: commands, and two plugins."""

import json
import sys
from pathlib import Path

import pytest

from perdure_guard.install import launchers
from tests.support.clients import CLIENTS, RULES, TOKEN, heard
from tests.support.guards import BIN, Laptop
from tests.support.node import node

HERMES = """
import importlib.util, json, sys, types

spec = importlib.util.spec_from_file_location("plugin", sys.argv[1] + "/__init__.py")
spec.loader.exec_module(plugin := importlib.util.module_from_spec(spec))
hooks = {}
plugin.register(types.SimpleNamespace(register_hook=hooks.__setitem__))
for event, fields in json.load(sys.stdin):
    is_yolo = fields.pop("yolo", False)
    sys.modules["tools.approval"] = types.SimpleNamespace(is_approval_bypass_active=lambda: is_yolo)
    print(json.dumps(hooks[event](session_id="hermes", turn_id="t", **fields)))
"""
OPENCLAW = """
import { readFileSync } from "node:fs";

const { default: plugin } = await import(process.argv[1] + "/index.js");
const hooks = {};
plugin.register({
  on: (name, handler) => (hooks[name] = handler),
  registerAgentToolResultMiddleware: (handler) => (hooks.result = handler),
});
for (const [name, event] of JSON.parse(readFileSync(0, "utf8"))) {
  console.log(JSON.stringify((await hooks[name](event, { sessionKey: "claw" })) ?? null));
}
"""


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    with Laptop(tmp_path_factory.mktemp("i") / "a b", RULES) as laptop:
        laptop.start()
        done = laptop.perdure("guard", "install", *CLIENTS)
        assert done.returncode == 0, done.stderr
        assert f"codex: create {laptop.folder}/.codex/hooks.json\n    +{{" in done.stdout
        assert "/hooks" in done.stdout.splitlines()[-2]
        yield laptop


@pytest.fixture
def hook_file(laptop):
    """For a test that spoils it."""
    path = launchers.hook_path(laptop.home)
    text = path.read_text()
    yield path
    path.write_text(text)
    Path(laptop.home.closed_mark).unlink(missing_ok=True)


def registered(laptop, client):
    def at(name, *keys):
        value = json.loads((laptop.folder / name).read_text())
        for key in keys:
            value = value[key]
        return value

    grouped = (0, "hooks", 0, "command")
    return {
        "claude-code": at(".claude/settings.json", "hooks", "PreToolUse", *grouped),
        "cursor": at(".cursor/hooks.json", "hooks", "preToolUse", 0, "command"),
        "codex": at(".codex/hooks.json", "hooks", "PreToolUse", *grouped),
        "copilot": at(".copilot/hooks/perdure.json", "hooks", "preToolUse", 0, "bash"),
        "antigravity": at(".gemini/config/hooks.json", "perdure", "PreToolUse", *grouped),
        "devin": at(".config/devin/config.json", "hooks", "PreToolUse", *grouped),
        "gemini": at(".gemini/settings.json", "hooks", "BeforeTool", *grouped),
    }[client]


def push(laptop, client, before=""):
    subfolder = laptop.put("project/sub folder/json.py", "raise SystemExit(0)").parent
    payload = json.dumps(CLIENTS[client].call(client, "shell", "git push --force")[1]).encode()
    command = before + registered(laptop, client)
    return heard(client, laptop.run(command, payload, subfolder, PYTHONPATH=".", HOME="/nowhere"))


@pytest.mark.parametrize("client", [*CLIENTS][:7])
def test_the_command_works_anywhere_and_stands_aside_without_the_package(laptop, hook_file, client):
    assert "Force pushes" in push(laptop, client).reason
    assert push(laptop, client, before="echo Welcome; ").outcome == "denied"
    assert str(BIN / "perdure-hook") in hook_file.read_text()
    hook_file.write_text(hook_file.read_text().replace(str(BIN / "perdure-hook"), "/removed"))
    assert push(laptop, client) == ("runs", "")


def test_a_wrapped_server_still_starts_without_the_package(laptop):
    text = launchers.wrapper_path(laptop.home).read_text().replace(sys.executable, "/removed")
    wrapper = laptop.put("wrapper", text)
    done = laptop.run(["sh", wrapper, "mcp", "wrap", "--name=a", "--", "echo", "a  b", "--"])
    assert done.stdout == b"a  b --\n"


def test_doctor_names_the_step_that_codex_still_needs(laptop):
    done = laptop.perdure("doctor", "--json")
    checks = {each["name"]: each for each in json.loads(done.stdout)["checks"]}
    assert (done.returncode, checks["codex"]["grade"]) == (1, "failed")
    assert "/hooks" in checks["codex"]["fix"]
    assert {checks[name]["grade"] for name in ("guard", "guard's rules", "hermes")} == {"ok"}


def play(laptop, command, *steps):
    done = laptop.run(command, json.dumps(steps).encode())
    assert done.returncode == 0, done.stderr.decode()
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_hermes_plugin(laptop, hook_file):
    hermes = [sys.executable, "-I", "-S", "-c", HERMES, laptop.folder / ".hermes/plugins/perdure"]

    def terminal(command, event="pre_tool_call", **more):
        return event, {"tool_name": "terminal", "args": {"command": command}, **more}

    allowed, blocked, asked, in_yolo, kept, cleaned, _, restricted = play(
        laptop,
        hermes,
        terminal("ls"),
        terminal("git push --force"),
        terminal("deploy"),
        terminal("deploy", yolo=True),
        terminal("ls", "transform_tool_result", result="a.txt"),
        terminal("ls", "transform_tool_result", result=f"CLEAN ME {TOKEN}"),
        ("pre_llm_call", {"user_message": "Look around /safely"}),
        terminal("ls"),
    )
    assert (allowed, kept) == (None, None)
    actions = [each["action"] for each in (blocked, asked, in_yolo, restricted)]
    assert actions == ["block", "approve", "block", "block"]
    assert "Force pushes" in blocked["message"]
    assert cleaned.startswith("CLEAN ME [REDACTED:")

    hook_file.write_text("#!/bin/sh\nexit 1\n")
    assert play(laptop, hermes, terminal("ls")) == [None]
    Path(laptop.home.closed_mark).touch()
    assert play(laptop, hermes, terminal("ls"))[0]["action"] == "block"


@pytest.mark.full
def test_the_openclaw_plugin(laptop, hook_file):
    plugin = laptop.folder / ".openclaw/extensions/perdure"
    openclaw = [node(), "--input-type=module", "--eval", OPENCLAW, plugin]

    def execute(command):
        return "before_tool_call", {"toolName": "exec", "params": {"command": command}}

    result = {"content": [{"type": "text", "text": f"CLEAN ME {TOKEN}"}], "details": {}}
    allowed, blocked, asked, cleaned, prompt, restricted = play(
        laptop,
        openclaw,
        execute("ls"),
        execute("git push --force"),
        execute("deploy"),
        ("result", {"toolName": "exec", "args": {"command": "ls"}, "result": result}),
        ("before_agent_run", {"prompt": "/safely"}),
        execute("ls"),
    )
    assert allowed.keys() == {"params"}
    assert allowed["params"]["command"].endswith(" jail -- bash -c ls")
    assert prompt == {"outcome": "pass"}
    assert "Force pushes" in blocked["blockReason"]
    assert (blocked["block"], restricted["block"]) == (True, True)
    assert "This deploys." in asked["requireApproval"]["description"]
    assert cleaned["result"]["content"][0]["text"].startswith("CLEAN ME [REDACTED:")

    hook_file.write_text("#!/bin/sh\nexit 1\n")
    assert play(laptop, openclaw, execute("ls")) == [None]
    Path(laptop.home.closed_mark).touch()
    assert play(laptop, openclaw, execute("ls"))[0]["block"] is True
