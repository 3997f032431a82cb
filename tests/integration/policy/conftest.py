import pytest

from perdure_bus.policy import PolicyFollower
from perdure_bus.storage import Storage
from perdure_contracts.policy import POLICY
from perdure_oplog.provision import provision
from perdure_policy.notary import Notary
from tests.integration.bus.writer import connected
from tests.integration.policy.signers import SIGNER
from tests.support.servers import run_nats


@pytest.fixture(scope="package")
def server():
    with run_nats() as server:
        yield server


@pytest.fixture
async def nats(server):
    async with connected(server) as (_, client):
        yield client


@pytest.fixture
async def storage(nats):
    """Each test has a policy of its own."""
    await provision(nats, 1, 1)
    await nats.jetstream().delete_stream(POLICY)
    await provision(nats, 1, 1)
    return await Storage.open(nats)


@pytest.fixture
def notary(storage):
    return Notary(storage, SIGNER)


@pytest.fixture
def follower(storage):
    return PolicyFollower(storage, SIGNER.public_key)
