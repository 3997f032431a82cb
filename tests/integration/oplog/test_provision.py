import asyncio

import pytest
from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from perdure_bus.storage import Storage
from perdure_contracts import policy, streams
from perdure_contracts.names import SHARDS
from perdure_oplog.provision import provision
from tests.integration.bus.processes import launch
from tests.integration.bus.writer import Writer, connected
from tests.integration.oplog.cluster import environment

NO_DATABASE = "postgresql:///unused?host=/nonexistent"


@pytest.fixture
async def nats(nats_server):
    async with connected(nats_server) as (_, client):
        yield client


async def expect_complete(nats):
    """Check everything that the layout promises, and return its number of streams."""
    layout = (await Storage.open(nats)).layout
    configs = {info.config.name: info.config for info in await nats.jetstream().streams_info()}
    logs = [configs.pop(name) for name in layout.shards_by_stream()]
    buckets = [configs.pop(f"KV_{name}") for name in streams.BUCKETS]
    stores = [f"OBJ_{name}" for name in (streams.BLOBS, streams.SEGMENTS)]
    assert set(configs) == {
        *stores,
        streams.HOLDS,
        streams.UNSETTLED,
        streams.AUDIT,
        streams.ARCHIVE,
        streams.RECORD,
        policy.POLICY,
    }
    assert {config.storage for config in (*logs, *buckets, *configs.values())} == {"file"}
    assert sum(len(config.subjects) for config in logs) == SHARDS
    assert all(config.allow_direct for config in logs)
    assert not any(config.allow_direct for config in buckets)
    return layout.streams


async def test_replicas_that_start_at_once_agree_on_one_layout(nats):
    await asyncio.gather(*(provision(nats, count, 1) for count in (2, 3, 4, 5)))
    assert await expect_complete(nats) in (2, 3, 4, 5)


async def test_a_later_setting_is_reported_and_changes_nothing(nats, caplog):
    await provision(nats, 2, 1)
    writer = await Writer(await Storage.open(nats)).create()
    await provision(nats, 5, 1)
    assert "PERDURE_STREAMS is 5, but this cluster was created with 2" in caplog.text
    assert await expect_complete(nats) == 2
    assert await writer.storage.logs.last_sequence(writer.agent) == writer.head.sequence


@pytest.mark.parametrize("last", ["KV_halts", "OPLOG_0", "OPLOG_2"])
async def test_a_start_that_was_cut_short_is_finished_as_it_was_planned(nats, monkeypatch, last):
    add_stream = JetStreamContext.add_stream

    async def add_then_die(self, config):
        created = await add_stream(self, config)
        if config.name == last:
            raise InterruptedError
        return created

    with monkeypatch.context() as patch:
        patch.setattr(JetStreamContext, "add_stream", add_then_die)
        with pytest.raises(InterruptedError):
            await provision(nats, 3, 1)
    with pytest.raises(NotFoundError):
        await (await nats.jetstream().key_value(streams.CLUSTER)).get(streams.LAYOUT_KEY)
    await provision(nats, 8, 1)
    assert await expect_complete(nats) == 3


async def test_a_later_releases_layout_is_refused_and_left_alone(nats_server, nats):
    cluster = await nats.jetstream().create_key_value(bucket=streams.CLUSTER)
    await cluster.put(streams.LAYOUT_KEY, b'{"version":2}')
    with launch(environment(nats_server, NO_DATABASE)) as service:
        status, log = await asyncio.to_thread(service.finish)
    assert status == 1
    assert "Upgrade perdure" in log
    assert "Traceback" not in log
    assert len(await nats.jetstream().streams_info()) == 1


@pytest.mark.parametrize(
    ("setting", "value"), [("replicas", 3), ("streams", 0), ("database_url", "hunter2@host")]
)
def test_a_setting_that_cannot_work_is_named(nats_server, setting, value):
    with launch(
        environment(nats_server, **{"database_url": NO_DATABASE, setting: value})
    ) as service:
        status, log = service.finish()
    assert status != 0
    assert f"cannot start. PERDURE_{setting.upper()}" in log
    assert "Traceback" not in log
    assert "hunter2" not in log
