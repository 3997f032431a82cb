"""Staying within what nats-server allows one client."""

import asyncio

import pytest

from perdure_bus.buckets import Bucket
from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.names import SHARDS
from perdure_contracts.streams import Checkpoint
from tests.integration.bus.test_service import sample
from tests.integration.bus.writer import connected
from tests.support.apps import unique
from tests.support.waiting import SECONDS

patiently = Patience(SECONDS)


@pytest.fixture
async def nats(nats_server):
    async with connected(nats_server) as (_, client):
        yield client


async def test_many_long_logs_read_at_once_do_not_make_us_a_slow_consumer(storage, nats_server):
    name = unique()
    await storage.jetstream.add_stream(name=name, subjects=[name], allow_direct=True)
    for _ in range(limits.MESSAGE_BYTES // limits.FRAME_BYTES):
        await storage.jetstream.publish(name, bytes(limits.FRAME_BYTES))

    reads = [patiently(storage.messages.batch, name, name, 0) for _ in range(limits.LOADS_AT_ONCE)]
    assert all(await asyncio.gather(*reads))
    assert "Slow Consumer" not in nats_server.log.read_text()


async def test_nor_do_many_blobs(storage, nats_server):
    blob = await storage.blobs.put(data := bytes(limits.FRAME_BYTES))

    async def is_read_whole():
        return await patiently(storage.blobs.get, blob) == data

    assert all(await asyncio.gather(*(is_read_whole() for _ in range(300))))
    assert "Slow Consumer" not in nats_server.log.read_text()


async def test_nor_do_the_checkpoints_of_every_shard(storage, nats_server):
    await storage.checkpoints.put("0", Checkpoint(due={"x" * limits.FRAME_BYTES: 1}))

    async def is_read():
        return bool(await patiently(storage.checkpoints.get, "0"))

    assert all(await asyncio.gather(*(is_read() for _ in range(SHARDS))))
    assert "Slow Consumer" not in nats_server.log.read_text()


async def test_nor_do_many_looks_at_a_large_newest_frame(storage, nats_server):
    name = unique()
    await storage.jetstream.add_stream(name=name, subjects=[name])
    await storage.jetstream.publish(name, bytes(limits.FRAME_BYTES))

    async def is_read():
        return bool(await patiently(storage.messages.last, name, name))

    assert all(await asyncio.gather(*(is_read() for _ in range(200))))
    assert "Slow Consumer" not in nats_server.log.read_text()


async def test_a_buckets_keys_are_listed_past_the_servers_page(storage, nats):
    name, count = unique(), 100_001
    await storage.jetstream.create_key_value(bucket=name, storage="memory")
    for number in range(count):
        # Waiting now and then, since a stream drops what comes while 10,000 are queued.
        publish = nats.publish if number % 2000 else storage.jetstream.publish
        await publish(f"$KV.{name}.{number}")

    bucket = await patiently(Bucket.open, storage.jetstream, name, Checkpoint)
    assert len(await patiently(bucket.keys, "*")) == count
    assert await bucket.keys("none") == []


def test_a_service_does_not_start_on_a_server_that_takes_only_small_messages(nats_server):
    settings = nats_server.configuration()
    del settings["max_payload"]
    nats_server.configuration = lambda: settings
    nats_server.start()
    with sample(nats_server.env) as service:
        status, log = service.finish()
    assert (status, f"Set `max_payload: {limits.MESSAGE_BYTES}`" in log) == (1, True)
