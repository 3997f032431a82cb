"""A workspace with rules, and machines that reach it over a line which tests can cut."""

import asyncio
import contextlib
import os

import httpx
import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Session, Tool
from perdure_guard import control, holding
from perdure_guard.enrolled import verbs
from perdure_guard.gate import Caller, Gate
from perdure_guard.home import GuardHome
from tests.e2e.machines.lines import Line
from tests.e2e.machines.workspace import RULES
from tests.e2e.record.reading import events
from tests.support.apps import unique
from tests.support.stack import stack_factory
from tests.unit.guard.conftest import MOVERS


@pytest.fixture(scope="package")
def stack():
    with stack_factory() as new_stack:
        own = new_stack()
        headers = {"Authorization": f"Bearer {own.token}"}
        options = {"headers": headers, "timeout": None, "trust_env": False}
        with httpx.Client(base_url=own.url, **options) as own.admin:
            own.admin.put("/v1/rules", content=RULES).raise_for_status()
            yield own


@pytest.fixture
def admin(stack):
    return stack.admin


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A busy machine may take longer to open a hold than a guard waits."""
    monkeypatch.setattr(holding, "_LEAST_SECONDS", limits.REQUEST_SECONDS)


@pytest.fixture
def impatient(_patient, monkeypatch):
    """For tests in which no hold can be opened."""
    monkeypatch.setattr(holding, "_LEAST_SECONDS", 1)


@pytest.fixture
def line(stack):
    with Line(stack.url) as line:
        yield line


class Machine:
    """An enrolled guard's gate and its background work, in this process."""

    def __init__(self, home, name, admin, remote):
        self.home, self.name, self._admin, self._remote = home, name, admin, remote
        self.gate = Gate(home)

    @contextlib.asynccontextmanager
    async def running(self):
        self.gate = Gate(self.home)
        async with self.gate.workspace.running(self.gate):
            sealing = asyncio.create_task(self.gate.inbox.keep_sealing())
            yield self
            sealing.cancel()
            await self.seal()

    def call(self, command, session="s"):
        tool, args = Tool(name="Bash", kind="shell"), {"command": command}
        return Call(
            source="hook", client="codex", session=Session(id=session), tool=tool, args=args
        )

    async def judge(self, command, session="s"):
        call, caller = self.call(command, session), Caller("hook", retries=True)
        return await self.gate.judge(call, patience=0, caller=caller)

    async def allows(self, command, session="s"):
        return (await self.judge(command, session)).outcome == "allow"

    async def refuses(self, command, session="s"):
        return not await self.allows(command, session)

    async def seal(self):
        await self.gate.inbox.flush()
        await asyncio.to_thread(self.gate.inbox.seal)

    def faults(self):
        return {each["kind"]: each for each in self.gate.workspace.describe()["workspace_faults"]}

    async def govern(self, method, path, **body):
        """From a thread, since a change of the policy waits for this guard."""
        answer = await asyncio.to_thread(self._admin.request, method, path, **body)
        return answer.raise_for_status().json()

    def view(self):
        return self._admin.get(f"/v1/machines/{self.name}").json()

    async def recorded(self, kind):
        return await events(self._remote, machine=self.name, kind=kind)

    async def commands(self):
        return [event.call.args["command"] for event in await self.recorded("call")]


@pytest.fixture
def enrol(admin, remote, line, tmp_path, monkeypatch):
    """In a throw-away HOME, and with no daemon."""
    for name in (*MOVERS.split(), "XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.setattr(control, "start", control.status)

    async def enrol(token=None, url=line.url, home=None, **options):
        token = token or admin.post("/v1/machines", json={"name": unique()}).json()["token"]
        home = home or GuardHome(tmp_path / unique())
        await asyncio.to_thread(verbs.enrol, home, url, token, **options)
        return Machine(home, token.split(".")[1], admin, remote)

    return enrol


@pytest.fixture
async def machine(enrol):
    async with (await enrol()).running() as machine:
        yield machine
