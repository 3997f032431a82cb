"""Reading from a stream when its replicas, or the way to them, fail."""

import pytest
from nats.js.errors import ServiceUnavailableError

from perdure_bus.buckets import Bucket
from perdure_contracts.streams import Checkpoint
from tests.support.apps import unique


@pytest.fixture
async def stream(storage):
    """Five messages on the subject `<stream>.wanted`, with others between them."""
    name = unique()
    await storage.jetstream.add_stream(name=name, subjects=[f"{name}.*"], allow_direct=True)
    for number in range(5):
        await storage.jetstream.publish(f"{name}.other", b"")
        await storage.jetstream.publish(f"{name}.wanted", b"%d" % number)
    return name


async def bodies(storage, stream, after=0):
    return [one.body for one in await storage.messages.batch(stream, f"{stream}.wanted", after)]


async def test_a_batch_ends_before_a_reply_that_was_lost(storage, nats, stream, monkeypatch):
    async def lose_one(sid, subject, reply, data, headers):
        if data != b"3":
            await deliver(sid, subject, reply, data, headers)

    assert await bodies(storage, stream, after=2) == [b"1", b"2", b"3", b"4"]
    deliver = nats._process_msg
    monkeypatch.setattr(nats, "_process_msg", lose_one)
    assert await bodies(storage, stream) == [b"0", b"1", b"2"]


async def test_the_leader_is_asked_when_no_replica_answers(storage, stream):
    await storage.jetstream.update_stream(name=stream, subjects=[f"{stream}.*"], allow_direct=False)
    assert await bodies(storage, stream) == [b"0"]


async def test_a_bucket_that_is_away_is_not_taken_for_an_empty_one(storage):
    await storage.jetstream.create_key_value(bucket=(name := unique()))
    bucket = await Bucket.open(storage.jetstream, name, Checkpoint)
    assert await bucket.get("key") is None
    await storage.jetstream.delete_key_value(name)
    with pytest.raises(ServiceUnavailableError):
        await bucket.get("key")
