import os

import pytest

from perdure_contracts import streams
from perdure_contracts.entries import Finish, Fork, Start
from perdure_contracts.frames import encode_entry, encode_frame
from perdure_contracts.manifest import Manifest
from perdure_contracts.revisions import Definitions, Revision
from perdure_contracts.streams import Receipt
from perdure_oplog.collector import blob_collector, segment_collector
from tests.integration.bus.writer import Writer, invoke


@pytest.fixture
def put(storage):
    return lambda: storage.blobs.put(os.urandom(20))


async def sweep_twice(collector):
    await collector.sweep()
    await collector.sweep()


async def test_a_blob_that_nothing_names_outlives_one_sweep_and_not_two(storage, put):
    blob, collector = await put(), blob_collector(storage)
    upload = (await storage.blobs.listing(blob.sha256)).info.nuid
    await collector.sweep()
    assert await storage.blobs.holds(blob)
    await collector.sweep()
    assert await storage.blobs.listing(blob.sha256) is None
    assert upload not in await storage.blobs.uploads()


async def test_every_kind_of_root_keeps_its_blob(storage, put):
    roots = ["archived", "logged", "kept", "forked", "damaged", "audit", "receipt", "bundle"]
    blobs = {root: await put() for root in roots}
    writer = await Writer(storage).create()
    await writer.live(3, args=blobs["archived"])
    await writer.live(2)
    await writer.tidy()
    await writer.append(Start(tool="knife", args=blobs["logged"]))
    await writer.snapshot(kept=invoke("queued", blobs["kept"]).model_dump_json())
    fork = {"incarnation": "i", "by": "a", "request": "r", "source": "s", "to": 0, "revision": "r"}
    await Writer(storage).append(Fork(**fork, blobs=[blobs["forked"]]))
    await Writer(storage).append_damaged(Start(tool="knife", args=blobs["damaged"]))
    audit = encode_frame("", [encode_entry(Start(tool="knife", args=blobs["audit"]))])
    await storage.jetstream.publish(streams.audit_subject(writer.agent), audit)
    finish = Finish(outcome="ok", result=blobs["receipt"])
    await storage.receipts.put("key", Receipt(index=2, digest="d", finish=finish))
    revision = Revision(
        id="r1",
        deployed_at=0,
        bundle=blobs["bundle"],
        manifest=Manifest(app="app", modules=["main"]),
        definitions=Definitions(agents={}, tools={}, middleware=[]),
    )
    await storage.revisions.put("app.r1", revision)
    blobs["unnamed"] = await put()

    await sweep_twice(blob_collector(storage))
    assert [root for root, blob in blobs.items() if await storage.blobs.holds(blob)] == roots


async def test_a_deleted_agents_blobs_go_unless_another_names_them(storage, put):
    own, shared = await put(), await put()
    deleted, other = await Writer(storage).create(), await Writer(storage).create()
    for blob in (own, shared):
        await deleted.live(2, args=blob)
    await deleted.tidy()
    await other.run("k", args=shared)
    await deleted.delete()
    await deleted.tidy()
    await sweep_twice(blob_collector(storage))
    assert [await storage.blobs.holds(blob) for blob in (own, shared)] == [False, True]


async def test_a_put_during_the_last_sweep_saves_a_blob_whose_frame_is_yet_to_come(
    storage, monkeypatch
):
    async def put_then_scan(stream, after):
        await storage.blobs.put(data)
        return await scan(stream, after)

    blob = await storage.blobs.put(data := os.urandom(20))
    collector, scan = blob_collector(storage), storage.logs.scan
    await Writer(storage).create()
    await collector.sweep()
    monkeypatch.setattr(storage.logs, "scan", put_then_scan)
    await collector.sweep()
    assert await storage.blobs.get(blob) == data


async def test_a_frame_that_is_trimmed_during_a_sweep_keeps_its_blob(storage, put, monkeypatch):
    async def trim_then_scan(stream, after):
        await writer.tidy()
        return await scan(stream, after)

    blob, collector, scan = await put(), blob_collector(storage), storage.logs.scan
    await collector.sweep()
    writer = await (await Writer(storage).create()).live(1, args=blob)
    await writer.live(2)
    monkeypatch.setattr(storage.logs, "scan", trim_then_scan)
    await collector.sweep()
    assert (await writer.segments())[0].blobs == [blob]
    assert await storage.blobs.holds(blob)


async def test_a_sweep_that_fails_removes_nothing_and_the_grace_begins_again(
    storage, put, monkeypatch
):
    async def away(*_):
        raise TimeoutError

    blob, collector = await put(), blob_collector(storage)
    await Writer(storage).create()
    await collector.sweep()
    with monkeypatch.context() as patch:
        patch.setattr(storage.logs, "scan", away)
        with pytest.raises(TimeoutError):
            await collector.sweep()
    await collector.sweep()
    assert await storage.blobs.holds(blob)


async def test_what_a_killed_archiver_left_behind_is_collected(storage):
    writer = await (await Writer(storage).create()).live(3)
    await writer.tidy()
    store = storage.archive.segments
    stray = await store.put(b"never entered in the index")
    await storage.jetstream.publish(f"$O.{streams.SEGMENTS}.C.half", b"never listed")
    assert "half" in await store.uploads()
    await sweep_twice(segment_collector(storage))
    assert not await store.holds(stray)
    assert "half" not in await store.uploads()
    assert await writer.read() == writer.entries
