import json
import os

import pytest

from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome
from perdure_guard.hook import HINTS
from perdure_guard.hooks import answering
from perdure_guard.hooks.reading import Request
from perdure_guard.rules_file import revise
from perdure_guard.stored import GuardSettings
from tests.support.clients import RULES

MOVERS = "CLAUDE_CONFIG_DIR CODEX_HOME COPILOT_HOME GEMINI_CLI_HOME HERMES_HOME OPENCLAW_STATE_DIR"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """In a throw-away HOME, with no variable that leads out of it."""
    for name in [*MOVERS.split(), "PERDURE_HOME", "XDG_CONFIG_HOME", "APPDATA"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.devnull)
    return GuardHome()


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    home = GuardHome(tmp_path_factory.mktemp("rules"))
    home.create()
    home.write(home.file("rules.yaml"), RULES.encode())
    return revise(home, home.file("rules.yaml"))


class Hooks:
    """Hooks' payloads, put straight to one gate."""

    def __init__(self, gate):
        self.gate = gate

    async def answer(self, registered, event, payload, **hints):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        hints = dict.fromkeys(HINTS, "") | {"DEVIN_PROJECT_DIR": "/proj"} | hints
        return await answering.answer(self.gate, Request(registered, event, "/", hints, data))

    async def hear(self, client, sent, registered=None, **hints):
        answer = await self.answer(registered or client.name, *sent, **hints)
        status, out, error = answer.encode().decode().split("\0")
        return client.hear(int(status), out, error)

    async def said(self, client, sent):
        answer = await self.answer(client.name, *sent)
        assert answer.status == 0
        return answer.out or {}

    async def record(self, kind=None):
        await self.gate.inbox.flush()
        self.gate.inbox.seal()
        return [
            each for each in self.gate.workspace.newest(1000)[1:] if kind in (None, each["kind"])
        ]


@pytest.fixture
async def hooks(home, tmp_path, compiled):
    home.create()
    (tmp_path / "rules.yaml").write_text(RULES)
    settings = GuardSettings(rules_file=str(tmp_path / "rules.yaml"))
    home.write(home.settings, settings.model_dump_json().encode(), sync=False)
    home.write(home.rules, compiled.model_dump_json().encode(), sync=False)
    hooks = Hooks(Gate(home))
    yield hooks
    await hooks.gate.inbox.flush()
    hooks.gate.workspace.close()
