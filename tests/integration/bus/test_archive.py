"""Archiving, trimming and purging, and reading through them. No service runs here."""

import asyncio
import contextlib
import itertools
import json
import os

import pytest

from perdure_bus.logstore import Superseded
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.entries import Log, Wake
from perdure_contracts.frames import BrokenChain, Lineage, NewerFormat, decode_frame
from perdure_contracts.streams import archive_subject
from tests.integration.bus.writer import Writer


@pytest.fixture
async def writer(storage):
    return await (await Writer(storage, "any name. * > /").create()).live(5)


async def stored_frames(writer):
    frames = writer.storage.messages.each(writer.stream, writer.agent.subject)
    return [frame async for frame in frames]


async def archived_frames(writer):
    archive, segments = writer.storage.archive, await writer.segments()
    return [frame for each in segments for frame in await archive.frames(writer.agent, each)]


async def test_only_frames_behind_the_snapshot_before_the_newest_are_trimmed(storage):
    writer = await (await Writer(storage).create()).live(1)
    await writer.tidy()
    assert await writer.in_stream() == writer.sequences
    await writer.live(1)
    await writer.run("after the newest")
    await writer.tidy()
    assert await writer.in_stream() == writer.sequences[3:]


async def test_frames_are_archived_byte_for_byte_and_compressed(writer):
    frames = await stored_frames(writer)
    await writer.tidy()
    assert await archived_frames(writer) + await stored_frames(writer) == frames
    (segment,) = await writer.segments()
    assert segment.frames.size < sum(len(frame.body) for frame in frames[:-4]) / 2


async def test_a_segment_waits_until_there_are_enough_entries(writer):
    await writer.tidy(least_entries=30)
    assert await writer.in_stream() == writer.sequences
    await writer.live(1)
    await writer.tidy(least_entries=30)
    await writer.live(4)
    await writer.tidy(least_entries=30)
    assert [segment.end.length for segment in await writer.segments()] == [31]


async def test_a_long_run_of_frames_becomes_several_segments(writer):
    for _ in range(6):
        await writer.append(Log(text=os.urandom(limits.FRAME_BYTES // 2).hex()))
    await writer.live(2)
    await writer.tidy()
    segments = await writer.segments()
    assert len(segments) >= 3
    assert all(one.end == next_one.start for one, next_one in itertools.pairwise(segments))
    assert await writer.read() == writer.entries


async def test_every_head_lineage_and_index_is_found_after_trims(writer):
    logs, agent = writer.storage.logs, writer.agent
    frames = await stored_frames(writer)
    for _ in range(3):
        await writer.tidy()
        await writer.live(1)
    heads = [head async for head, _ in logs.read(agent)]
    assert [head.sequence for head in heads] == writer.sequences
    for head in heads:
        assert await writer.read(head) == writer.entries[head.length :]
    assert await logs.lineage(agent, 0) == Lineage()
    for frame in frames[3:]:
        assert await logs.lineage(agent, frame.sequence) == decode_frame(frame.body).lineage
    for index in range(len(writer.entries)):
        head = await logs.seek(agent, index)
        assert head.length <= index
        assert await writer.read(head) == writer.entries[head.length :]


async def test_the_compare_and_set_holds_after_a_trim(writer):
    await writer.tidy()
    for stale in (0, writer.sequences[0], writer.sequences[-2]):
        with pytest.raises(Superseded):
            await writer.storage.logs.append(writer.agent, stale, writer.frame(Wake())[1], {})
    await writer.append(Wake())
    assert await writer.read() == writer.entries


async def test_a_load_from_either_of_the_newest_snapshots_never_asks_the_archive(nats, writer):
    await writer.tidy()
    logs, agent = writer.storage.logs, writer.agent
    asked = await nats.subscribe("$JS.API.>")
    newest = await logs.lineage(agent)
    before = await logs.lineage(agent, newest.start.sequence)
    assert await writer.read(before.start) == writer.entries[-7:]
    await nats.flush()
    subjects = [(await asked.next_msg()).subject for _ in range(asked.pending_msgs)]
    assert [subject.rpartition(".")[2] for subject in subjects] == [writer.stream] * 4


async def test_a_read_is_whole_when_the_log_is_trimmed_in_the_middle_of_it(writer):
    entries = []
    async for _, more in writer.storage.logs.read(writer.agent, batch=1):
        entries += more
        if len(entries) in (2, 25):
            await writer.tidy()
            await writer.live(3)
            await writer.tidy()
    assert len(entries) >= 32
    assert entries == writer.entries[: len(entries)]


async def test_a_real_gap_is_never_archived_over_and_still_breaks_the_chain(writer):
    await writer.tidy()
    await writer.live(3)
    await writer.remove_frame(14)
    kept = await writer.in_stream()
    with pytest.raises(BrokenChain):
        await writer.tidy()
    assert await writer.in_stream() == kept
    with pytest.raises(BrokenChain, match="does not follow"):
        await writer.read()


async def test_a_lost_segment_breaks_the_chain(writer):
    await writer.tidy()
    store, (segment,) = writer.storage.archive.segments, await writer.segments()
    await store.remove(await store.listing(segment.frames.sha256))
    with pytest.raises(BrokenChain, match=segment.frames.sha256):
        await writer.read()


@pytest.mark.parametrize(("version", "error"), [(1, BrokenChain), (2, NewerFormat)])
async def test_an_index_that_is_damaged_or_of_a_later_release_is_refused(writer, version, error):
    await writer.tidy()
    body = json.dumps({"version": version}).encode()
    await writer.storage.jetstream.publish(archive_subject(writer.agent), body)
    with pytest.raises(error, match=r"damaged|Upgrade perdure"):
        await writer.read()


async def test_replicas_that_race_make_one_run_of_segments(writer):
    async def tidy_again_and_again():
        for _ in range(4):
            await writer.tidy()

    await asyncio.gather(writer.live(8), *(tidy_again_and_again() for _ in range(3)))
    await asyncio.gather(*(writer.tidy() for _ in range(3)))
    archived = [frame.sequence for frame in await archived_frames(writer)]
    assert archived + await writer.in_stream() == writer.sequences
    assert len(archived) == len(writer.sequences) - 4


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_visit_that_dies_at_any_write_loses_nothing_and_the_next_finishes_it(
    storage, monkeypatch, deleted
):
    def dying(write, last):
        async def write_or_die(*args, **kwargs):
            if next(writes) >= last:
                raise InterruptedError
            return await write(*args, **kwargs)

        return write_or_die

    for last in itertools.count():
        writer = await (await Writer(storage).create()).live(2)
        await writer.tidy()
        first = await writer.delete() if deleted else 0
        await (await writer.create() if deleted else writer).live(2)
        writes, survived = itertools.count(), False
        with monkeypatch.context() as patch, contextlib.suppress(InterruptedError):
            for name in ("publish", "purge_stream"):
                patch.setattr(
                    storage.jetstream, name, dying(getattr(storage.jetstream, name), last)
                )
            await writer.tidy()
            survived = True
        assert [each for each in await writer.read() if each.index >= first] == writer.entries[
            first:
        ]
        await writer.tidy()
        assert await writer.read() == writer.entries[first:]
        assert await writer.in_stream() == writer.sequences[-4:]
        if survived:
            break
    assert last >= 4


async def test_a_deleted_agents_frames_and_segments_are_purged_and_its_tombstone_stays(
    nats, writer
):
    await writer.tidy()
    (segment,) = await writer.segments()
    await writer.delete()
    await writer.tidy(least_entries=1000)
    assert await writer.in_stream() == writer.sequences[-1:]
    assert [each.frames for each in await writer.segments()] == [None]
    assert await writer.storage.archive.segments.listing(segment.frames.sha256) is None
    assert await writer.read() == writer.entries[-1:]
    with pytest.raises(BrokenChain, match="has gone"):
        await (await Storage.open(nats)).logs.lineage(writer.agent, writer.sequences[0])


async def test_a_tombstone_is_found_behind_a_successors_unreadable_snapshot(writer):
    tombstone = await writer.delete()
    await (await writer.create()).live(1)
    await writer.snapshot(kept="not JSON")
    await writer.tidy()
    assert await writer.read() == writer.entries[tombstone:]


async def test_a_slow_replica_cannot_archive_an_agent_that_has_been_purged(writer):
    archive, frames = writer.storage.archive, await stored_frames(writer)
    shelf, end = await archive.shelf(writer.agent), writer.head
    await writer.delete()
    await writer.tidy()
    assert not await archive.extend(writer.agent, shelf, end, frames, [])
    assert await writer.read() == writer.entries[-1:]
