import asyncio

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Returned
from perdure_contracts.payloads import Blob
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Ask, Ruling
from perdure_contracts.streams import HOLDS
from perdure_oplog.collector import blob_collector
from tests.support.holds import TEAM, new_request
from tests.support.waiting import eventually

POLL = limits.LONG_POLL_SECONDS


async def refusal_of(request):
    with pytest.raises(Refusal) as raised:
        await request
    return raised.value


async def test_an_agents_call_has_one_hold_whose_ruling_covers_every_attempt(desk):
    request = new_request()
    states = await asyncio.gather(*(desk.hold(request) for _ in range(8)))
    assert {(state.id, state.ruling) for state in states} == {(request.id, None)}
    assert (await desk.listed()).count(request.id) == 1

    await desk.decide(request.id, note="Checked.")
    ruling = Ruling(approved=True, how="person", by="ada", note="Checked.")
    assert [(await desk.hold(request)).ruling for _ in range(2)] == [ruling, ruling]
    assert await desk.events(request.id) == ["opened", "ruled"]
    assert request.id not in await desk.listed()


async def test_of_many_decisions_at_once_the_first_wins_and_the_rest_are_told(desk):
    state = await desk.hold(new_request())
    decisions = (desk.decide(state.id, n % 2 == 0, f"person{n}") for n in range(12))
    answers = await asyncio.gather(*decisions, return_exceptions=True)
    (ruling,) = [answer.ruling for answer in answers if not isinstance(answer, Refusal)]
    told = f'{"approved" if ruling.approved else "denied"} by "{ruling.by}"'
    refusals = [answer for answer in answers if isinstance(answer, Refusal)]
    assert {(each.code, told in each.detail) for each in refusals} == {(Code.CONFLICT, True)}
    assert (await desk.show(state.id)).ruling == ruling


async def test_a_timer_settles_a_hold_as_its_terms_say(desk):
    async def settled(on_timeout):
        for seconds in (1, 4, 16):  # On a slow machine, it may be late from the start.
            state = await desk.hold(new_request("hook", seconds=seconds, on_timeout=on_timeout))
            if state.ruling is None:
                break
        await eventually(lambda: desk.is_settled(state.id))
        assert await desk.events(state.id) == ["opened", "ruled"]
        assert "time ran out" in (await refusal_of(desk.decide(state.id))).detail
        return (await desk.show(state.id)).ruling

    assert await asyncio.gather(settled("allow"), settled("block")) == [
        Ruling(approved=True, how="timeout"),
        Ruling(approved=False, how="timeout"),
    ]


@pytest.mark.parametrize("source", ["agent", "hook"])
async def test_a_hold_that_is_opened_after_its_deadline_is_never_an_allow(desk, source):
    ruling = (await desk.hold(new_request(source, seconds=-1, on_timeout="allow"))).ruling
    assert (ruling.approved, ruling.how) == (False, "timeout")


async def test_a_withdrawn_hold_cannot_be_approved_and_a_ruling_cannot_be_withdrawn(desk):
    withdrawn, approved = await desk.hold(new_request()), await desk.hold(new_request())
    await desk.decide(approved.id)
    for hold_id in (withdrawn.id, withdrawn.id, approved.id, "unknown"):
        await desk.withdraw(hold_id)
    assert "withdrawn" in (await refusal_of(desk.decide(withdrawn.id))).detail
    assert (await desk.show(approved.id)).ruling.approved
    assert (await refusal_of(desk.show("unknown"))).code is Code.NOT_FOUND


async def test_the_credential_that_made_a_call_may_deny_it_but_not_approve_it(desk):
    request = new_request("hook", credential="token:ada")
    state = await desk.hold(request)
    assert (await refusal_of(desk.decide(state.id))).code is Code.FORBIDDEN
    assert not (await desk.decide(state.id, approved=False)).ruling.approved


async def test_an_approval_is_no_use_to_another_credential_or_under_other_rules(desk):
    request = new_request("hook")
    await desk.decide((await desk.hold(request)).id)
    stricter = request.terms.model_copy(update={"asks": (TEAM, Ask(rule="new"))})
    assert (await desk.hold(request, credential="token:ada")).ruling is None
    assert (await desk.hold(request, terms=stricter)).ruling is None
    assert (await desk.hold(request, waiter="retry")).ruling.approved


async def test_an_approval_is_used_up_by_one_of_the_calls_that_wait(desk):
    request = new_request("mcp")
    first = await desk.hold(request)
    waiters = [f"waiter{n}" for n in range(6)]
    assert {(await desk.hold(request, waiter=each)).id for each in waiters} == {first.id}
    await desk.decide(first.id)

    states = await asyncio.gather(*(desk.hold(request, waiter=w, joined=first.id) for w in waiters))
    (winner,) = [waiter for waiter, state in zip(waiters, states, strict=True) if state.ruling]
    (second,) = {state.id for state in states if state.ruling is None}
    assert second != first.id
    # Its answer may have been lost. And a decider who clicks twice must not approve the next call.
    assert (await desk.hold(request, waiter=winner, joined=first.id)).ruling.approved
    assert (await refusal_of(desk.decide(first.id))).code is Code.CONFLICT
    assert (await desk.show(second)).ruling is None
    assert await desk.events(first.id) == ["opened", "ruled", "delivered"]


async def test_a_refusal_reaches_all_who_wait_and_then_the_call_is_held_anew(desk):
    request = new_request("hook")
    first = await desk.hold(request)
    polls = [desk.hold(request, waiter=each, joined=first.id, wait=POLL) for each in "ab"]
    *states, _ = await asyncio.gather(*polls, desk.decide(first.id, approved=False))
    assert [(state.id, state.ruling.approved) for state in states] == [(first.id, False)] * 2

    again = await desk.hold(request, waiter="later")
    assert (again.ruling, again.id == first.id) == (None, False)
    assert (await desk.hold(request, waiter="slow", joined=first.id)).ruling.approved is False


async def test_a_refusal_that_nobody_waited_for_goes_to_the_next_retry(desk):
    request = new_request("hook")
    await desk.decide((await desk.hold(request, wait=0.05)).id, approved=False, note="No.")
    assert (await desk.hold(request, waiter="retry")).ruling.note == "No."


async def test_requests_that_cannot_be_held_are_refused(desk):
    result = Returned(text="x" * limits.HOLD_BYTES)
    for request, changes, code in (
        (new_request("hook", waiter=""), {}, Code.INVALID),
        (new_request(), {"id": "a.>"}, Code.INVALID),
        (new_request(call={"result": result}), {}, Code.TOO_LARGE),
    ):
        assert (await refusal_of(desk.hold(request, **changes))).code is code


async def test_holds_come_in_pages_the_pending_oldest_first_and_the_decided_newest(desk):
    ids = [(await desk.hold(new_request("hook"))).id for _ in range(7)]
    assert (await desk.listed(limit=3))[-7:] == ids
    for hold_id in ids:
        await desk.decide(hold_id)
    assert [each for each in await desk.listed("decided", limit=3) if each in ids] == ids[::-1]


async def test_a_holds_large_arguments_are_not_collected(desk):
    state = await desk.hold(new_request("hook", args={"text": "x" * limits.INLINE_BYTES}))
    await desk.decide(state.id)
    await eventually(lambda: desk.is_settled(state.id))
    args, unnamed = (await desk.show(state.id)).args, await desk.storage.blobs.put(b"unnamed")
    collector = blob_collector(desk.storage)
    for _ in range(2):
        await collector.sweep()
    assert isinstance(args, Blob)
    assert [await desk.storage.blobs.holds(blob) for blob in (args, unnamed)] == [True, False]


async def test_a_pending_hold_outlives_the_retention_of_its_events(desk):
    state = await desk.hold(new_request())
    await desk.storage.jetstream.purge_stream(HOLDS, subject=f"hold.{state.id}")
    assert state.id in await desk.listed()
    assert (await desk.decide(state.id)).ruling.approved
