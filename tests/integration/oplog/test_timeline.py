import json

from perdure_contracts import limits
from perdure_contracts.entries import (
    Attempt,
    Begin,
    Cancel,
    Claim,
    Delete,
    End,
    Finish,
    Log,
    Park,
    Resume,
    Start,
)
from perdure_contracts.oplog_api import LIST_INVOCATIONS, SEARCH, SHOW_TIMELINE
from perdure_contracts.problems import Code
from tests.integration.bus.writer import invoke


def kinds(timeline):
    return [entry.kind for entry in timeline.entries]


async def test_invocations_come_in_pages_with_the_milestones_among_them(oplog):
    writer = await oplog.agent()
    first = writer.entries[0].executor
    await writer.append(invoke("a"), Claim(executor=first), invoke("b"), Claim(executor="next"))
    await writer.append(invoke("c"), Park(reason="Secret."), Resume(), Claim(executor="next"))

    newer = await oplog.ask(LIST_INVOCATIONS, agent=writer.id, limit=1)
    older = await oplog.ask(LIST_INVOCATIONS, agent=writer.id, before=newer.before)
    assert [one.key for one in newer.invocations + older.invocations] == ["c", "b", "a"]
    assert [one.kind for one in newer.milestones] == ["resume", "park"]
    assert [(one.index, one.executor) for one in older.milestones] == [(5, "next")]
    assert older.before is None
    assert "Secret" not in newer.model_dump_json()


async def test_a_timeline_has_one_invocations_calls_and_what_became_of_them(oplog):
    async def show(invocation):
        return await oplog.ask(SHOW_TIMELINE, agent=writer.id, invocation=invocation)

    writer, long = await oplog.agent(), json.dumps("x" * 5000)
    await writer.append(invoke("a"), Begin(invocation=2), Start(tool="knife", args=long))
    await writer.append(invoke("b"), invoke("c"), Cancel(invocation=6, by="ada"))
    assert kinds(await show(2)) == ["start"]
    assert kinds(await show(5)) == kinds(await show(6)) == []

    await writer.append(Claim(executor="next"), Attempt(start=4, number=2), Log(start=4, text="hi"))
    await writer.append(End(start=4, outcome="ok"), Finish(invocation=2, outcome="ok"))
    await writer.append(Begin(invocation=5), Log(text="second"), Finish(invocation=5, outcome="ok"))
    first, second = await show(2), await show(5)
    assert kinds(first) == ["start", "claim", "attempt", "end"]
    assert first.entries[0].args == f"{long[: limits.TIMELINE_CHARS]}…"
    assert (first.invocation.began, first.invocation.ended) == (3, 12)
    assert (first.executor, second.executor) == (writer.entries[0].executor, "next")
    assert (kinds(second), second.began_at) == (["log"], writer.entries[13].at)

    whole = await oplog.search(agent=writer.id, call=4, limit=1)
    assert [entry.kind for entry in whole] == ["end", "log", "attempt", "start"]
    assert whole[-1].args == long
    assert (await oplog.refusal(SEARCH, call=4)).code is Code.INVALID


async def test_a_page_has_the_ends_of_its_calls_however_far_off_they_lie(oplog):
    async def page(**place):
        timeline = await oplog.ask(SHOW_TIMELINE, agent=writer.id, invocation=2, **place)
        starts = [entry.index for entry in timeline.entries if entry.kind == "start"]
        assert starts == sorted(entry.start for entry in timeline.entries if entry.kind == "end")
        return starts, timeline.before, timeline.since

    rows, writer = limits.TIMELINE_ROWS, await oplog.agent()
    calls = list(range(4, 4 + rows + 30))
    await writer.append(invoke("a"), Begin(invocation=2))
    await writer.append(*(Start(tool="knife", args="{}") for _ in calls))
    await writer.append(*(End(start=start, outcome="ok") for start in reversed(calls)))

    assert await page() == (calls[:rows], None, calls[rows])
    assert await page(since=calls[rows]) == (calls[rows:], calls[rows], None)
    assert await page(before=calls[rows]) == await page()
    assert await page(before=limits.LAST_INDEX) == (calls[-rows:], calls[-rows], None)


async def test_what_is_no_invocation_or_was_a_deleted_agents_is_not_found(oplog):
    async def code(endpoint, **fields):
        return (await oplog.refusal(endpoint, agent=writer.id, **fields)).code

    writer = await oplog.agent()
    await writer.append(invoke("a"))
    assert await code(SHOW_TIMELINE, invocation=1) is Code.NOT_FOUND
    await writer.append(Delete(by="ada"))
    assert await code(LIST_INVOCATIONS) is Code.NOT_FOUND
    await writer.create()
    assert await code(SHOW_TIMELINE, invocation=2) is Code.NOT_FOUND
    assert (await oplog.ask(LIST_INVOCATIONS, agent=writer.id)).invocations == []
