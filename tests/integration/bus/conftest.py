import pytest

from perdure_bus.storage import Storage
from perdure_oplog.provision import provision
from tests.integration.bus.writer import connected
from tests.support.servers import run_nats


@pytest.fixture(scope="module")
def shared_nats():
    with run_nats() as server:
        yield server


@pytest.fixture
async def nats(shared_nats):
    async with connected(shared_nats) as (_, client):
        yield client


@pytest.fixture
async def storage(nats):
    await provision(nats, 2, 1)
    return await Storage.open(nats)
