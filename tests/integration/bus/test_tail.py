"""How an executor learns from the log which agents need it."""

import asyncio
import contextlib
import itertools

from perdure_contracts.frames import DUE_HEADER
from perdure_executor.agenda import Agenda
from perdure_executor.tail import Tail
from tests.integration.bus.writer import Writer
from tests.support.waiting import eventually


async def test_work_that_ends_as_shards_move_does_not_keep_other_agents_from_waking(nats, storage):
    first = Writer(storage)
    others = (Writer(storage, str(number)) for number in itertools.count())
    done, waiting = (
        first.agent,
        next(
            other.agent
            for other in others
            if other.stream == first.stream and other.agent.shard != first.agent.shard
        ),
    )
    owned, loaded = set(), set()

    def load(agent):
        if agent.shard not in owned:
            return None
        loaded.add(agent)
        return agent

    async def append(agent, headers):
        await storage.logs.append(agent, await storage.logs.last_sequence(agent), b"", headers)

    async def follow_until_loaded(agent, shards):
        owned.clear()
        owned.update(shards)
        loaded.clear()
        following = asyncio.create_task(tail.follow(shards))
        await eventually(lambda: agent in loaded, f"{agent} to be loaded")
        following.cancel()
        await asyncio.wait([following])

    with contextlib.closing(Agenda(load)) as agenda:
        tail = Tail(nats, storage, first.stream, agenda, lambda _: None)
        await append(done, {DUE_HEADER: "1"})
        await follow_until_loaded(done, [done.shard])
        await append(done, {})
        await append(waiting, {DUE_HEADER: "2"})
        await follow_until_loaded(waiting, [done.shard, waiting.shard])
        await follow_until_loaded(waiting, [waiting.shard])
