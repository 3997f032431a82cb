import pytest

from perdure_bus.policy import PolicyFollower
from perdure_bus.storage import Storage
from perdure_contracts.policy import POLICY
from perdure_oplog.provision import provision
from perdure_policy.notary import Notary
from tests.integration.policy.signers import SIGNER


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
