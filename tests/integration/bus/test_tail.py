"""How an executor learns from the log which agents need it."""

import asyncio
import contextlib

import pytest

from perdure_bus import headers
from perdure_bus.inbox import Replies
from perdure_contracts import limits
from perdure_contracts.frames import DUE_HEADER
from perdure_executor import tail
from perdure_executor.agenda import Agenda
from tests.integration.bus.writer import Writer
from tests.support.waiting import eventually


class Owner:
    """A tail and its agenda, which note what they `read` and whom they have `loaded`."""

    def __init__(self, nats, storage, stream):
        self.shards, self.loaded, self.read = [], set(), []
        self.agenda = Agenda(self._load)
        self.tail = tail.Tail(nats, storage, stream, self.agenda, self.read.append)

    def _load(self, agent):
        if agent.shard not in self.shards:
            return None
        self.loaded.add(agent)
        return agent

    @contextlib.asynccontextmanager
    async def owning(self, *agents):
        self.shards, self.loaded = [agent.shard for agent in agents], set()
        work = self.tail.follow(self.shards), self.tail.keep_checkpoints()
        tasks = [asyncio.create_task(each) for each in work]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def loads(self, agent):
        await eventually(lambda: agent in self.loaded, f"{agent} to be loaded")


@pytest.fixture
def agents(storage):
    """Two, of different shards in the first stream."""
    found = {}
    while len(found) < 2:
        if (writer := Writer(storage)).stream == storage.layout.stream_of(0):
            found[writer.agent.shard] = writer.agent
    return list(found.values())


@pytest.fixture
async def new_owner(nats, storage):
    def new_owner():
        owner = Owner(nats, storage, storage.layout.stream_of(0))
        cleanup.callback(owner.agenda.close)
        return owner

    with contextlib.ExitStack() as cleanup:
        yield new_owner


async def append(storage, agent, *, due):
    last = await storage.logs.last_sequence(agent)
    return await storage.logs.append(agent, last, b"", {DUE_HEADER: "1"} if due else {})


async def test_a_new_owner_reads_only_what_follows_the_checkpoint_and_misses_no_work(
    storage, agents, new_owner, monkeypatch
):
    monkeypatch.setattr(tail, "_CHECKPOINT_SECONDS", 0.01)
    monkeypatch.setattr(tail, "_CHECKPOINT_LAG", 1)
    unfinished, idle = agents
    await append(storage, unfinished, due=True)
    await append(storage, idle, due=True)
    last = await append(storage, idle, due=False)

    async def is_checkpointed():
        stored = [await storage.checkpoints.get(str(agent.shard)) for agent in agents]
        return all(checkpoint and checkpoint.sequence == last for checkpoint in stored)

    async with new_owner().owning(*agents):
        await eventually(is_checkpointed)
    heir = new_owner()
    async with heir.owning(*agents):
        await heir.loads(unfinished)
        assert (heir.read, idle in heir.loaded) == ([], False)
        # The old owner may still append to an agent that nobody has claimed.
        await append(storage, idle, due=True)
        await heir.loads(idle)


async def test_work_that_ends_as_shards_move_does_not_keep_other_agents_from_waking(
    storage, agents, new_owner
):
    (done, waiting), owner = agents, new_owner()
    await append(storage, done, due=True)
    async with owner.owning(done):
        await owner.loads(done)
    await append(storage, done, due=False)
    await append(storage, waiting, due=True)
    async with owner.owning(done, waiting):
        await owner.loads(waiting)
    async with owner.owning(waiting):
        await owner.loads(waiting)


async def test_one_consumer_serves_pull_after_pull(nats, storage, agents, new_owner, monkeypatch):
    for wait in ("ANSWER_SECONDS", "_PULL_SECONDS"):  # A time-out would rightly make another.
        monkeypatch.setattr(headers, wait, 600)
    (agent, _), owner = agents, new_owner()
    created = await nats.subscribe("$JS.API.CONSUMER.CREATE.>")
    async with owner.owning(agent):
        for _ in range(3):
            last = await append(storage, agent, due=False)
            await eventually(lambda last=last: last in [seen.sequence for seen in owner.read])
    assert created.pending_msgs == 1


async def test_a_checkpoint_too_large_for_a_message_stops_nothing(
    storage, agents, new_owner, monkeypatch, caplog
):
    monkeypatch.setattr(tail, "_CHECKPOINT_SECONDS", 0.01)
    monkeypatch.setattr(tail, "_CHECKPOINT_LAG", 0)
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 1)
    async with new_owner().owning(*agents):
        await eventually(lambda: caplog.text.count("too many agents") > len(agents))


@pytest.mark.parametrize("earlier", [0, 1])
async def test_a_frame_that_is_lost_on_its_way_is_read_though_none_follows_it(
    storage, agents, new_owner, monkeypatch, earlier
):
    class Lossy(Replies):
        def take(self, reply):
            if reply.subject == agent.subject.encode() and reply.header(due) and not lost:
                lost.append(reply)
            else:
                super().take(reply)

    (agent, _), owner, lost = agents, new_owner(), []
    due = DUE_HEADER.encode()
    monkeypatch.setattr(headers, "Replies", Lossy)
    for _ in range(earlier):
        await append(storage, agent, due=False)
    await append(storage, agent, due=True)
    async with owner.owning(agent):
        await owner.loads(agent)
    assert lost
