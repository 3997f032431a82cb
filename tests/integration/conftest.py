import pytest

from tests.integration.bus.writer import connected
from tests.support.servers import run_nats


@pytest.fixture(scope="module")
def shared_nats():
    """A server for a file's tests, with no streams yet."""
    with run_nats() as server:
        yield server


@pytest.fixture
async def nats(shared_nats):
    async with connected(shared_nats) as (_, client):
        yield client
