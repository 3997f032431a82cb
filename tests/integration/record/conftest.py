import asyncio

import pytest

from tests.integration.record.office import environment, open_office
from tests.support.servers import off_loop, run_nats
from tests.support.services import run_service


@pytest.fixture(scope="package")
def served(postgres_server):
    """A NATS server on which one record service runs, and its database."""

    async def create_streams():
        async with open_office(server, url):
            pass

    url = postgres_server.create_database()
    with run_nats() as server:
        off_loop(asyncio.run, create_streams())
        with run_service("record", environment(server, url)):
            yield server, url


@pytest.fixture
async def office(served):
    async with open_office(*served) as shared:
        yield shared


@pytest.fixture
async def own_office(nats_server, postgres_server):
    """It has streams, and no service yet."""
    async with open_office(nats_server, postgres_server.create_database()) as own:
        yield own
