import asyncio

import pytest

from perdure_bus.roster import Roster
from perdure_contracts.endpoints import Endpoint, Nothing
from perdure_contracts.executor_api import LEAVING, PRESENCE, PROBE, ROLL_CALL, Presence
from perdure_contracts.names import SHARDS, AgentId
from tests.support.waiting import eventually

WHO = Endpoint("executor.{executor}.who", Nothing, Presence, "Say who answers.")


class Member:
    """As much of an executor as a roster sees."""

    def __init__(self, nats, name):
        self.nats, self.name = nats, name
        self.frozen = False
        self.probe_reply = b""
        self.asked = asyncio.Event()

    async def join(self):
        self.subscriptions = [
            await self.nats.subscribe(PROBE.format(executor=self.name), cb=self._on_probe),
            await self.nats.subscribe(WHO.subject.format(executor=self.name), cb=self._on_who),
            await self.nats.subscribe(ROLL_CALL, cb=self.announce),
        ]
        await self.announce()
        return self

    async def announce(self, _=None, *, leaving=False):
        presence = Presence(executor=self.name, leaving=leaving)
        await self.nats.publish(PRESENCE, presence.model_dump_json().encode())

    async def vanish(self):
        for subscription in self.subscriptions:
            await subscription.unsubscribe()

    async def freeze(self):
        self.frozen = True

    async def leave(self):
        await self.announce(leaving=True)

    async def leave_unheard(self):
        self.probe_reply = LEAVING

    async def _on_probe(self, message):
        if not self.frozen:
            await message.respond(self.probe_reply)

    async def _on_who(self, message):
        self.asked.set()
        if not self.frozen:
            await message.respond(Presence(executor=self.name).model_dump_json().encode())


@pytest.fixture
async def members(nats):
    return {name: await Member(nats, name).join() for name in "ab"}


@pytest.fixture
async def roster(nats, members):
    roster = Roster(nats)
    await roster.open()
    keeping = asyncio.create_task(roster.keep())
    await eventually(lambda: roster.members == ["a", "b"])
    yield roster
    assert not keeping.done()
    keeping.cancel()
    await asyncio.wait([keeping])


async def test_a_newcomer_is_given_shards_and_watchers_are_told(nats, roster):
    changed = asyncio.Event()
    roster.watch(changed.set)
    await Member(nats, "c").join()
    await changed.wait()
    assert {roster.owner(shard) for shard in range(SHARDS)} == {"a", "b", "c"}


@pytest.mark.parametrize("go", [Member.vanish, Member.freeze, Member.leave, Member.leave_unheard])
async def test_a_member_that_goes_is_dropped_and_the_other_takes_its_shards(roster, members, go):
    await go(members["a"])
    await eventually(lambda: roster.members == ["b"])
    assert {roster.owner(shard) for shard in range(SHARDS)} == {"b"}


async def test_a_request_moves_to_the_next_owner_when_the_first_dies_holding_it(roster, members):
    agent = AgentId("app", "Type", "name")
    owner = members.pop(roster.owner(agent.shard))
    await owner.freeze()
    asking = asyncio.create_task(roster.ask(agent, WHO, Nothing()))
    await owner.asked.wait()
    await owner.vanish()
    assert [(await asking).executor] == list(members)


async def test_a_lost_request_is_sent_again_to_an_owner_that_lives_on(roster, members):
    agent = AgentId("app", "Type", "name")
    owner = members[roster.owner(agent.shard)]
    await owner.freeze()
    asking = asyncio.create_task(roster.ask(agent, WHO, Nothing(), wait=10_000))
    await owner.asked.wait()
    await (await owner.nats.subscribe(PROBE.format(executor=owner.name))).next_msg(60)
    owner.frozen = False
    assert (await asking).executor == owner.name


async def test_a_member_that_announces_itself_is_probed_only_by_one_that_would_take_over(nats):
    member = await Member(nats, "a").join()
    onlooker, itself, peer = Roster(nats), Roster(nats, own="a"), Roster(nats, own="b")
    for each in (onlooker, itself, peer):
        await each.open()
    await member.announce()
    await eventually(lambda: onlooker.members and itself.members and peer.members)
    probed = [each._to_probe(each._heard["a"]) for each in (onlooker, itself, peer)]
    assert probed == [[], [], ["a"]]
    assert onlooker._to_probe(onlooker._heard["a"] + 60) == ["a"]
