import asyncio

import pytest

from perdure_bus.cancellation import keep_cancellations
from tests.integration.bus.writer import connected
from tests.support.servers import run_nats


@pytest.fixture(autouse=True)
def _cancellations_as_in_a_service(monkeypatch):
    """These tests run services' parts in their own process, and wait for those that they cancel."""
    monkeypatch.setattr(asyncio, "wait_for", asyncio.wait_for)
    keep_cancellations()


@pytest.fixture(scope="module")
def shared_nats():
    """A server for a file's tests, with no streams yet."""
    with run_nats() as server:
        yield server


@pytest.fixture
async def nats(shared_nats):
    async with connected(shared_nats) as (_, client):
        yield client
