import asyncio

import pytest

from perdure_bus.logstore import Superseded
from perdure_bus.messages import Messages
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.entries import Claim, Log, Wake
from perdure_contracts.frames import BrokenChain, encode_frame, frame_hash
from perdure_oplog.provision import provision
from tests.integration.bus.proxy import Proxy
from tests.integration.bus.writer import Writer, connected
from tests.support.waiting import eventually

ACKNOWLEDGEMENT = b'{"stream":"OPLOG_'
APPEND = b"HPUB oplog."


async def read(storage, agent, head=None):
    return [entry async for _, entries in storage.logs.read(agent, head) for entry in entries]


async def read_until_broken(storage, agent):
    whole = []
    try:
        async for _, entries in storage.logs.read(agent):
            whole += entries
    except BrokenChain as error:
        return whole, str(error)
    pytest.fail("The chain was taken for whole.")


@pytest.fixture
async def proxy(shared_nats):
    async with Proxy(shared_nats.port) as proxy:
        yield proxy


@pytest.fixture
async def distant(shared_nats, storage, proxy):
    """A writer whose connection passes through the proxy."""
    async with connected(shared_nats, proxy.url) as (_, client):
        yield await Writer(await Storage.open(client)).create()


async def test_a_log_that_was_never_written_is_empty(storage):
    agent = Writer(storage).agent
    assert await read(storage, agent) == []
    assert await storage.logs.last_sequence(agent) == 0


async def test_reading_goes_on_from_a_head(storage):
    writer = await Writer(storage).create()
    head = writer.head
    await writer.run("k")
    assert await read(storage, writer.agent, head) == writer.entries[head.length :]


async def test_of_writers_that_race_for_one_place_exactly_one_wins(storage):
    first = await Writer(storage).create()
    rivals = [Writer(storage, app=first.agent.app) for _ in range(8)]
    for rival in rivals:
        rival.head, rival.entries = first.head, list(first.entries)
    appends = [rival.append(Claim(executor=str(n))) for n, rival in enumerate(rivals)]
    outcomes = await asyncio.gather(*appends, return_exceptions=True)
    assert sum(isinstance(outcome, Superseded) for outcome in outcomes) == 7
    assert await read(storage, first.agent) == rivals[outcomes.index(2)].entries


async def test_a_second_first_frame_is_refused(storage):
    first = await Writer(storage).create()
    with pytest.raises(Superseded):
        await Writer(storage, app=first.agent.app).create()


@pytest.mark.parametrize(("frames", "size"), [(2100, 1), (40, limits.FRAME_BYTES)])
async def test_a_long_log_is_read_whole_over_many_batches(storage, frames, size):
    writer = Writer(storage)
    for number in range(frames):
        await writer.append(Log(text=str(number).ljust(size)))
    assert await read(storage, writer.agent) == writer.entries


async def test_a_scan_gives_every_agents_frames_in_order(storage):
    writers = [Writer(storage, str(number)) for number in range(20)]
    stream = writers[0].stream
    after = (await storage.jetstream.stream_info(stream)).state.last_seq
    for writer in writers:
        await writer.create()
    frames = await storage.logs.scan(stream, after)
    expected = [(w.agent.subject, w.head.sequence) for w in writers if w.stream == stream]
    assert [(frame.subject, frame.sequence) for frame in frames] == expected
    assert await storage.logs.scan(stream, frames[-1].sequence) == []


async def test_the_leader_is_asked_when_a_replica_has_nothing(storage, monkeypatch):
    async def nothing(*_):
        return []

    writer = await Writer(storage).create()
    await writer.run("k")
    monkeypatch.setattr(Messages, "_direct", nothing)
    assert await read(storage, writer.agent) == writer.entries


@pytest.mark.parametrize(
    ("trigger", "marker"), [("cut_at_reply", ACKNOWLEDGEMENT), ("cut_at_request", APPEND)]
)
async def test_a_frame_is_stored_once_when_its_acknowledgement_or_request_is_lost(
    storage, proxy, distant, trigger, marker
):
    setattr(proxy, trigger, marker)
    await distant.append(Wake())
    assert proxy.cuts == 1
    assert distant.head.sequence == await storage.logs.last_sequence(distant.agent)
    await distant.append(Wake())
    assert await read(storage, distant.agent) == distant.entries


async def test_a_lost_request_is_refused_if_a_rival_took_its_place(storage, proxy, distant):
    rival = Writer(storage, app=distant.agent.app)
    rival.head, rival.entries = distant.head, list(distant.entries)
    proxy.cut_at_request = APPEND
    proxy.on_cut = lambda: rival.append(Claim(executor="rival"))
    with pytest.raises(Superseded):
        await distant.append(Wake())
    assert await read(storage, distant.agent) == rival.entries


async def test_an_unacknowledged_frame_is_found_behind_a_rivals_later_one(storage, proxy, distant):
    async def take_over():
        rival = Writer(storage, app=distant.agent.app)
        async for head, entries in storage.logs.read(rival.agent):
            rival.head, rival.entries = head, rival.entries + entries
        await rival.append(Claim(executor="rival"))

    proxy.cut_at_reply, proxy.on_cut = ACKNOWLEDGEMENT, take_over
    await distant.append(Wake())
    assert [entry.kind for entry in await read(storage, distant.agent)][2:] == ["wake", "claim"]
    with pytest.raises(Superseded):
        await distant.append(Wake())


async def test_appends_go_on_across_a_killed_server_and_none_is_lost_or_repeated(nats_server):
    async with connected(nats_server) as (_, client):
        await provision(client, 2, 1)
        storage = await Storage.open(client)
        writers = [Writer(storage) for _ in range(4)]
        stop = asyncio.Event()

        async def write(writer):
            while not stop.is_set():
                await writer.append(Wake())

        async def twenty_more():
            goals = {writer: len(writer.entries) + 20 for writer in writers}
            await eventually(lambda: all(len(w.entries) >= goal for w, goal in goals.items()))

        async with asyncio.TaskGroup() as tasks:
            for writer in writers:
                tasks.create_task(write(writer))
            await twenty_more()
            await asyncio.to_thread(nats_server.kill)
            await asyncio.to_thread(nats_server.start)
            await twenty_more()
            stop.set()
        for writer in writers:
            assert await read(storage, writer.agent) == writer.entries


async def test_a_damaged_frame_breaks_the_chain_even_if_it_is_the_newest(storage):
    writer = await Writer(storage).create()
    await writer.append_damaged(Wake())
    whole, reason = await read_until_broken(storage, writer.agent)
    assert whole == writer.entries
    assert "does not match its own hash" in reason


@pytest.mark.parametrize(("removed", "entries_before"), [(0, 0), (1, 2)])
async def test_a_removed_frame_breaks_the_chain(storage, removed, entries_before):
    writer = await Writer(storage).create()
    await writer.run("k")
    await writer.remove_frame(removed)
    whole, reason = await read_until_broken(storage, writer.agent)
    assert whole == writer.entries[:entries_before]
    assert "does not follow" in reason


async def test_reordered_frames_break_the_chain(storage):
    source = await Writer(storage).create()
    await source.run("k")
    bodies = [(await storage.jetstream.get_msg(source.stream, n)).data for n in source.sequences]
    copy = Writer(storage)
    for number in (0, 2, 1):
        await copy.append_raw(bodies[number])
    whole, reason = await read_until_broken(storage, copy.agent)
    assert whole == source.entries[:2]
    assert "does not follow" in reason


async def test_an_index_among_200_000_is_found_in_a_few_requests(nats, storage):
    writer = Writer(storage)
    for first in range(0, 200_000, 500):
        entries = [b'{"index":%d,"kind":"wake"}' % index for index in range(first, first + 500)]
        await writer.append_raw(body := encode_frame(writer.head.hash, entries))
        writer.head = writer.head._replace(hash=frame_hash(body))
    asked = await nats.subscribe("$JS.API.>")
    for index, most_requests in ((199_999, 1), (123_456, 20), (0, 20)):
        before = asked.pending_msgs
        head = await storage.logs.seek(writer.agent, index)
        await nats.flush()
        assert 0 < asked.pending_msgs - before <= most_requests
        _, entries = await anext(storage.logs.read(writer.agent, head, batch=1))
        assert entries[index % 500].index == index
    await asked.unsubscribe()


async def test_a_former_leader_cannot_cut_short_a_read_whose_end_is_known(storage, monkeypatch):
    writer = await Writer(storage).create()
    whole, end = await read(storage, writer.agent), await storage.logs.last_sequence(writer.agent)

    async def as_a_former_leader(agent):
        return 0

    monkeypatch.setattr(storage.logs, "last_sequence", as_a_former_leader)
    frames = storage.logs.read(writer.agent, until=end)
    assert [entry async for _, entries in frames for entry in entries] == whole != []
