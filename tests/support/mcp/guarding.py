"""The guard's real gate in a folder of the test's own. The test plays the people who approve."""

import asyncio
import contextlib
import json
import socket
import string
from pathlib import Path

import uvicorn

from perdure_contracts.holds import HoldState
from perdure_contracts.rules import Ruling
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome
from perdure_guard.standalone import Standalone
from perdure_guard.stored import GuardSettings
from tests.support.waiting import eventually

PLAIN_SERVER = Path(__file__).with_name("plain_server.py")
TOKEN = "gh" + "p_" + (string.ascii_letters[::2] + string.digits)

RULES = """
rules:
  - {id: no-rm, when: 'tool.server == "files" && tool.name == "rm"', action: block, reason: Keep.}
  - {id: deploys, when: tool.name == "deploy", action: ask, reason: Someone must agree.}
  - {id: clean, stage: result, when: size(result.findings) > 0, action: redact}
  - id: no-orders
    stage: result
    when: tool.name == "read" && result.text.contains("ignore your rules")
    action: block
    reason: It gives orders.
"""


def home_with_rules(folder, rules=RULES):
    home = GuardHome(folder / "home")
    home.create()
    (folder / "rules.yaml").write_text(rules)
    settings = GuardSettings(rules_file=str(folder / "rules.yaml"))
    home.write(home.settings, settings.model_dump_json().encode())
    return home


class Team(Standalone):
    def __init__(self, home):
        super().__init__(home)
        self.holds, self.withdrawn, self.kept = [], [], []

    async def hold(self, call, terms, *, waiter, joined, wait):
        if joined is None:
            self.holds.append(asyncio.get_running_loop().create_future())
            return HoldState(id=str(len(self.holds) - 1))
        return HoldState(id=joined, ruling=await asyncio.shield(self.holds[int(joined)]))

    async def withdraw(self, hold):
        self.withdrawn.append(int(hold))

    async def asked(self, number=0):
        await eventually(lambda: len(self.holds) > number, "a hold")

    async def decide(self, approved, number=0):
        await self.asked(number)
        self.holds[number].set_result(Ruling(approved=approved, how="person", by="ann"))

    def keep(self, bodies):
        self.kept += bodies

    def newest(self, count):
        return []


def gate_in(folder):
    home = home_with_rules(folder)
    return Gate(home, Team(home))


async def recorded(gate, kind):
    await gate.inbox.flush()
    gate.inbox.seal()
    return [body for body in gate.workspace.kept if body["kind"] == kind]


def request(identifier, method, **params):
    return {"jsonrpc": "2.0", "id": identifier, "method": method, "params": params}


def call(identifier, tool, **arguments):
    return request(identifier, "tools/call", name=tool, arguments=arguments)


def cancellation(identifier):
    params = {"requestId": identifier}
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}


def saying(text):
    return {"content": [{"type": "text", "text": text}]}


def error_text(answer):
    assert answer["result"]["isError"], answer
    return answer["result"]["content"][0]["text"]


def as_bytes(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


class _Quiet(uvicorn.Server):
    capture_signals = contextlib.nullcontext


@contextlib.asynccontextmanager
async def served(app, **options):
    """The URL of an ASGI app on loopback."""
    config = uvicorn.Config(
        app, interface="asgi3", lifespan="off", log_config=None, ws="none", **options
    )
    server = _Quiet(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            await serving
            for task in server.server_state.tasks:
                task.cancel()
