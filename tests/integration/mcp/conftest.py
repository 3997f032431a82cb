import httpx
import pytest
from starlette.requests import Request

from perdure_guard import loopback
from tests.support.mcp.guarding import gate_in, served


@pytest.fixture
async def gate(tmp_path):
    gate = gate_in(tmp_path)
    yield gate
    await gate.inbox.flush()


@pytest.fixture
async def sightings(gate):
    """Serves the guard's port, and lists the tools that its proxies see."""
    seen = []
    async with loopback.serve(gate.home, gate, seen.append):
        yield seen


class Scripted:
    """Lists the `.requests` that it gets. `await .respond(request)` makes each answer."""

    def __init__(self):
        self.requests = []

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        request.content = await request.body()
        self.requests.append(request)
        await (await self.respond(request))(scope, receive, send)


@pytest.fixture
async def upstream(sightings):
    scripted = Scripted()
    async with served(scripted) as scripted.url:
        yield scripted


@pytest.fixture
async def web():
    async with httpx.AsyncClient(timeout=None, trust_env=False, verify=False) as client:
        yield client
