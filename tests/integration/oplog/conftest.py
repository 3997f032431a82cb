import pytest

from tests.integration.oplog.cluster import environment, open_client
from tests.support.servers import run_nats
from tests.support.services import run_service


@pytest.fixture(scope="module")
def served_nats(postgres_server):
    """A NATS server on which one oplog service runs."""
    eager = {"archive_seconds": 0.1, "archive_entries": 1}
    url = postgres_server.create_database()
    with run_nats() as server, run_service("oplog", environment(server, url, **eager)):
        yield server


@pytest.fixture
async def oplog(served_nats):
    async with open_client(served_nats) as client:
        yield client
