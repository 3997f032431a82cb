"""Real reviewer services on real NATS, under their own NATS user, with no other service."""

import asyncio

import pytest

from tests.integration.reviewer.desk import Desk, provisioned, run_reviewer
from tests.support.servers import run_nats


@pytest.fixture(scope="module")
def two_replicas():
    with run_nats() as server, run_reviewer(provisioned(server)), run_reviewer(server):
        yield server


@pytest.fixture
async def desk(two_replicas):
    async with Desk.open(two_replicas) as desk:
        yield desk


@pytest.fixture
async def own_desk(nats_server):
    """With no service yet."""
    async with Desk.open(await asyncio.to_thread(provisioned, nats_server)) as desk:
        yield desk
