import pytest

from perdure._holds import Holds
from tests.e2e.gate.governing import apply
from tests.support.apps import APPS, Remote
from tests.support.stack import stack_factory
from tests.support.websites import Answer, run_site

SENDER = """
import asyncio, httpx, perdure

@perdure.agent
class Sender:
    async def request(self, verb: str, url: str, body: str) -> str:
        try:
            async with httpx.AsyncClient(timeout=None) as http:
                return (await http.request(verb, url, content=body)).text
        except perdure.PerdureError as error:
            return str(error)

    async def flood(self, url: str, count: int) -> list[str]:
        return await asyncio.gather(*(self.request("POST", url, str(n)) for n in range(count)))
"""
MAY_CONNECT = """
agents:
  Sender:
    initialCard: {lowerBound: {positive: ["network(?agent) @ ?agent : connect : 127.0.0.1"]}}
"""


@pytest.fixture(scope="package")
def governed():
    """A stack of its own, since rules hold for a whole workspace."""
    with stack_factory() as new_stack:
        stack = new_stack()
        stack.cli("deploy", APPS / "town")
        yield stack


@pytest.fixture
async def remote(governed):
    async with Remote.of(governed) as api:
        await apply(api)
        yield api


@pytest.fixture
def holds(remote):
    return Holds(remote)


@pytest.fixture
def citizen(remote):
    return remote.agent("town/Citizen")


@pytest.fixture
async def sender(remote):
    return remote.agent(f"{await remote.deploy_code(SENDER, MAY_CONNECT, 'post')}/Sender")


@pytest.fixture
async def site():
    async with run_site(lambda visit: Answer(visit.body)) as server:
        yield server


@pytest.fixture
def restart(governed):
    return governed.restart
