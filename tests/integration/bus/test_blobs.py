import asyncio
import os

import pytest

from perdure_contracts import limits, streams
from perdure_contracts.frames import BrokenChain
from perdure_contracts.payloads import Blob


@pytest.mark.parametrize("size", [0, 1, limits.FRAME_BYTES, limits.VALUE_BYTES])
async def test_a_blob_comes_back_as_it_went_in(storage, size):
    data = os.urandom(size)
    blob = await storage.blobs.put(data)
    assert await storage.blobs.holds(blob)
    assert Blob.of(await storage.blobs.get(blob)) == Blob.of(data)


async def test_the_same_bytes_are_stored_once(storage):
    async def size():
        return (await storage.jetstream.stream_info(f"OBJ_{streams.BLOBS}")).state.bytes

    data = os.urandom(10_000)
    blob = await storage.blobs.put(data)
    first, before = await storage.blobs.listing(blob.sha256), await size()
    await storage.blobs.put(data)
    assert (await storage.blobs.listing(blob.sha256)).info == first.info
    assert await size() < before + 100


async def test_a_blob_that_was_put_again_since_it_was_listed_is_not_removed(storage):
    blob = await storage.blobs.put(b"renewed")
    listing = await storage.blobs.listing(blob.sha256)
    await storage.blobs.put(b"renewed")
    assert not await storage.blobs.remove(listing)
    assert await storage.blobs.get(blob) == b"renewed"


async def test_a_put_that_races_a_removal_always_leaves_the_blob(storage):
    removals = []
    for delay in range(12):

        async def put_later(data, delay=delay):
            for _ in range(delay // 4):
                await storage.blobs.holds(Blob.of(data))
            await storage.blobs.put(data)

        async def remove_later(listing, delay=delay):
            for _ in range(delay % 4):
                await storage.blobs.listing(listing.info.name)
            removals.append(await storage.blobs.remove(listing))

        blob = await storage.blobs.put(data := os.urandom(100))
        listing = await storage.blobs.listing(blob.sha256)
        await asyncio.gather(put_later(data), remove_later(listing))
        assert await storage.blobs.get(blob) == data
    assert set(removals) == {True, False}


async def test_writers_of_the_same_bytes_do_not_spoil_each_others_blob(storage):
    async def put_then_get():
        return await storage.blobs.get(await storage.blobs.put(data)) == data

    data = os.urandom(3 * limits.FRAME_BYTES)
    assert all(await asyncio.gather(*(put_then_get() for _ in range(6))))


async def test_a_missing_blob_is_a_broken_chain(storage):
    blob = Blob.of(b"never stored")
    assert not await storage.blobs.holds(blob)
    with pytest.raises(BrokenChain, match=blob.sha256):
        await storage.blobs.get(blob)


async def test_other_bytes_under_a_blobs_name_are_a_broken_chain(storage):
    blob = Blob.of(b"right")
    await (await storage.jetstream.object_store(streams.BLOBS)).put(blob.sha256, b"wrong")
    with pytest.raises(BrokenChain, match="does not match"):
        await storage.blobs.get(blob)


async def test_text_becomes_a_blob_by_its_size_in_bytes_and_is_read_again(storage):
    fits = "é" * (limits.INLINE_BYTES // 2)
    assert await storage.blobs.payload(fits) == fits
    blob = await storage.blobs.payload(fits + "!")
    assert isinstance(blob, Blob)
    assert await storage.blobs.text(blob) == fits + "!"
