import asyncio
import json

import pytest

from perdure_contracts.base import SECOND
from perdure_contracts.executor_api import PRESENCE, ROLL_CALL, Presence
from perdure_contracts.holds import Decision
from perdure_contracts.problems import Refusal
from perdure_reviewer import life, store
from perdure_reviewer.people import People
from tests.support.holds import new_hold, new_request
from tests.support.waiting import eventually


async def start_executor(nats):
    """Stands in for an executor, and lists the agents that it is nudged about."""
    nudged = []

    async def announce(_=None):
        await nats.publish(PRESENCE, Presence(executor="e").model_dump_json().encode())

    async def answer(message):
        if message.subject.endswith(".nudge"):
            nudged.append(json.loads(message.data)["agent"])
        await message.respond(b"{}")

    await nats.subscribe("executor.e.*", cb=answer)
    await nats.subscribe(ROLL_CALL, cb=announce)
    await announce()
    return nudged


async def test_a_new_process_finishes_what_a_killed_one_left_and_reads_no_history(own_desk):
    desk, holds = own_desk, store.Store(own_desk.storage)
    history = [new_hold() for _ in range(20)]
    for hold in history:
        await holds.open(hold)
        await holds.advance(hold.id, life.withdrawn)
        await holds.settle(hold.id)
    ruled, half_opened = new_request(), new_hold()
    async with desk.serving() as service:
        await desk.decide((await desk.hold(ruled)).id)
        await asyncio.to_thread(service.kill)
        await holds.open(half_opened)
        assert not await desk.is_settled(ruled.id)

        reads = await desk.nats.subscribe("$JS.API.STREAM.MSG.GET.HOLDS")
        nudged = await start_executor(desk.nats)
        await asyncio.to_thread(service.start)
        await eventually(lambda: desk.is_settled(ruled.id))
        assert nudged == [ruled.call.session.id]
        await eventually(lambda: desk.events(half_opened.id))
        assert await desk.listed() == [half_opened.id]

    queries = [json.loads((await reads.next_msg()).data) for _ in range(reads.pending_msgs)]
    subjects = {query.get("last_by_subj", ">") for query in queries}
    assert subjects == {">", f"hold.{ruled.id}", f"hold.{half_opened.id}"}
    tailing = [query["seq"] for query in queries if query.get("next_by_subj") == ">"]
    assert min(tailing) > 2 * len(history)


async def test_a_decision_that_comes_before_the_timer_but_after_the_deadline_is_late(
    own_desk, monkeypatch
):
    holds, hold = store.Store(own_desk.storage), new_hold()
    await holds.open(hold)
    assert (await holds.advance(hold.id)).ruling is None
    monkeypatch.setattr(store, "now", lambda: hold.terms.until + SECOND)
    with pytest.raises(Refusal, match="denied when its time ran out"):
        await People(holds).decide(Decision(id=hold.id, approved=True, by="ada"))
    assert await own_desk.events(hold.id) == ["opened", "ruled"]
