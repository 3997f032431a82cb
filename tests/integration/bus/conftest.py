import pytest

from perdure_bus.storage import Storage
from perdure_oplog.provision import provision


@pytest.fixture
async def storage(nats):
    await provision(nats, 2, 1)
    return await Storage.open(nats)
