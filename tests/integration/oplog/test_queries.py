import json
import secrets

import pytest

from perdure_contracts import limits
from perdure_contracts.entries import (
    Attempt,
    Begin,
    Claim,
    End,
    Finish,
    Log,
    Park,
    Resume,
    Setback,
    Start,
    Wake,
)
from perdure_contracts.oplog_api import LIST_AGENTS, SEARCH
from perdure_contracts.payloads import Failure
from perdure_contracts.problems import Code
from perdure_contracts.streams import agent_key
from tests.integration.bus.writer import invoke


async def state(oplog, writer):
    detail = await oplog.show(writer)
    assert await oplog.agents(status=detail.status) == [writer.id]
    return detail.status, detail.reason


async def test_an_agent_is_described_as_of_its_latest_frame(oplog):
    async def statuses():
        detail = await oplog.show(writer)
        return detail.status, detail.unfinished, [each.status for each in detail.recent]

    writer = await oplog.agent()
    assert await statuses() == ("idle", 0, [])
    await writer.append(invoke("first"), Begin(invocation=2), invoke("second"))
    assert await statuses() == ("running", 2, ["queued", "running"])
    await writer.append(
        Claim(executor="next"), Finish(invocation=2, outcome="ok"), Begin(invocation=4)
    )
    assert await statuses() == ("running", 1, ["running", "ok"])
    await writer.append(Finish(invocation=4, outcome="error"))
    assert await statuses() == ("idle", 0, ["error", "ok"])

    detail, at = await oplog.show(writer), [entry.at for entry in writer.entries]
    assert (detail.revision, detail.executor) == ("r1", "next")
    assert (detail.entries, detail.invocations) == (9, 2)
    assert (detail.created_at, detail.updated_at) == (at[1], at[8])
    first = detail.recent[1]
    assert (first.index, first.key, first.method, first.caller) == (2, "first", "run", "admin")
    assert (first.accepted_at, first.finished_at) == (at[2], at[6])


async def test_a_query_always_shows_the_invocation_that_has_just_returned(oplog):
    writer = await oplog.agent()
    for number in range(limits.RECENT_INVOCATIONS + 5):
        await writer.run(f"key {number}")
        recent = (await oplog.show(writer)).recent
        assert (recent[0].key, recent[0].status) == (f"key {number}", "ok")
    assert len(recent) == limits.RECENT_INVOCATIONS


async def test_an_agent_is_parked_from_park_to_resume(oplog):
    writer = await oplog.agent()
    await writer.append(invoke("k"), Park(reason="It keeps crashing."))
    await writer.append(Claim(executor="next"))
    assert await state(oplog, writer) == ("parked", "It keeps crashing.")
    await writer.append(Resume())
    assert await state(oplog, writer) == ("running", None)


@pytest.mark.parametrize("status", ["diverged", "corrupt"])
async def test_a_halt_holds_until_it_is_deleted_or_the_log_grows(oplog, status):
    writer = await oplog.agent()
    await oplog.halt(writer, status, "Because\0.")
    assert await state(oplog, writer) == (status, "Because\0.")
    await oplog.storage.halts.delete(agent_key(writer.agent))
    assert await state(oplog, writer) == ("idle", None)
    await oplog.halt(writer, status)
    assert await state(oplog, writer) == (status, "It stopped.")
    await writer.append(Wake())
    assert await state(oplog, writer) == ("idle", None)


async def test_damage_that_an_executor_finds_behind_the_index_is_shown(oplog):
    writer = await oplog.agent()
    await writer.run("k")
    assert await state(oplog, writer) == ("idle", None)
    await writer.remove_frame(1)
    await oplog.halt(writer, "corrupt", length=2)
    assert await state(oplog, writer) == ("corrupt", "It stopped.")


async def test_agents_are_listed_by_id_in_pages_and_filtered(oplog):
    names = ["b", "a/b", "B", "100%", "a_b", "it's", "ключ", "x\\y"]
    ids = {name: (await oplog.agent(name)).id for name in names}
    crate = await oplog.agent("c", agent_type="Crate")
    for suffix in ("-2", "0"):
        await oplog.agent("b", app=oplog.app + suffix)
    assert await oplog.agents(limit=2) == sorted([*ids.values(), crate.id])
    assert await oplog.agents(type="Crate") == [crate.id]
    found_by = {"%": "100%", "_": "a_b", "'": "it's", "/": "a/b", "люч": "ключ", "\\": "x\\y"}
    for text, name in found_by.items():
        assert await oplog.agents(name=text) == [ids[name]]
    for filters in (
        {"name": "Parcel"},
        {"name": "\0"},
        {"app": "%"},
        {"app": f"{oplog.app}/Crate"},
    ):
        assert await oplog.agents(**filters) == []


async def test_search_goes_newest_first_through_pages_and_ties(oplog):
    writers = [await oplog.agent(name) for name in "ab"]
    for at in (10, 20):
        for writer in writers:
            await writer.append(*(Log(at=at, text=f"{at}{writer.agent.name}{n}") for n in (1, 2)))
    texts = [entry.text for entry in await oplog.search(kind="log", limit=3)]
    assert texts == ["20b2", "20b1", "20a2", "20a1", "10b2", "10b1", "10a2", "10a1"]
    assert await oplog.search(agent=writers[0].id, kind="log") == writers[0].entries[:1:-1]


async def test_whatever_belongs_to_a_call_is_found_by_its_tool(oplog):
    writer = await oplog.agent()
    await writer.append(Start(tool="knife", args="{}"), Start(tool="saw", args="{}"))
    await writer.append(Log(start=2, text="cutting"), Log(text="the agent's own"))
    assert len(await oplog.search(tool="knife")) == 2
    # The Starts are in the index by now, and so in another batch than these.
    setback = Setback(start=2, cause="crash", error=Failure.of("Crash", ""), retry_at=0)
    await writer.append(setback, Attempt(start=2, number=2), End(start=3, outcome="denied"))
    await writer.append(End(start=2, outcome="ok"))
    kinds = [entry.kind for entry in await oplog.search(tool="knife")]
    assert kinds == ["end", "attempt", "setback", "log", "start"]
    assert await oplog.search(tool="saw", outcome="denied") == [writer.entries[8]]
    assert await oplog.search(tool="knife", outcome="denied") == []


async def test_users_text_is_stored_and_searched_as_text(oplog):
    texts = [
        "nul\0",
        "100%",
        "a_b",
        "'; DROP TABLE entries; --",
        'say "hi"',
        "\\x",
        "КЛЮЧ",
        "🔪{0}$1",
    ]
    writer = await oplog.agent()
    for text in texts:
        args = json.dumps({"value": text})
        await writer.append(
            invoke(text, method=text), Start(tool=text, args="{}"), Start(tool="t", args=args)
        )
    for number, text in enumerate(texts):
        own = writer.entries[2 + 3 * number :][:3]
        assert await oplog.search(text=text.swapcase()) == own[::-1]
        assert await oplog.search(tool=text) == [own[1]]
        assert await oplog.search(kind=text) == []
    assert len(await oplog.search(text="%")) == len(await oplog.search(text="_")) == 3
    assert [each.key for each in (await oplog.show(writer)).recent] == texts[::-1]


async def test_pages_of_hits_are_bounded_in_bytes(oplog):
    writer = await oplog.agent()
    for _ in range(20):
        await writer.append(Log(text="x" * limits.FRAME_BYTES))
    pages = await oplog.pages(SEARCH, app=oplog.app, kind="log")
    assert max(len(page.model_dump_json()) for page in pages) < limits.MESSAGE_BYTES / 4
    assert sum(len(page.hits) for page in pages) == 20


async def test_a_cursor_of_another_listing_is_refused(oplog):
    await oplog.agent()
    cursor = (await oplog.ask(SEARCH, limit=1)).cursor
    assert (await oplog.refusal(LIST_AGENTS, cursor=cursor)).code is Code.INVALID
    assert (await oplog.refusal(SEARCH, cursor="page 2")).code is Code.INVALID


async def test_values_too_large_for_a_column_do_not_stop_the_index(oplog):
    writer, tool, huge = await oplog.agent(), secrets.token_hex(10_000), 10**30
    await writer.append(Start(tool=tool, args="{}"), Log(at=huge, start=huge, text=""))
    await writer.append(Begin(invocation=-huge), Finish(invocation=huge, outcome="ok"))
    await oplog.halt(writer, "diverged", length=huge)
    assert await state(oplog, writer) == ("idle", None)
    assert await oplog.search(tool=tool) == [writer.entries[2]]


@pytest.mark.parametrize("body", [None, b"", b"\xff\0", b'{"version":2}'])
async def test_a_bad_frame_marks_its_agent_corrupt_and_no_other(oplog, body):
    writer = await oplog.agent("a")
    await (writer.append_damaged(Wake()) if body is None else writer.append_raw(body))
    await writer.append(Wake())
    other = await oplog.agent("b")
    detail = await oplog.show(writer)
    assert (detail.status, detail.entries) == ("corrupt", 2)
    assert "frame" in detail.reason
    assert await oplog.agents(status="idle") == [other.id]


async def test_stray_messages_and_unreadable_halts_are_passed_over(oplog):
    writer = await oplog.agent()
    elsewhere = f"oplog.{(writer.agent.shard + 1) % 256}.{writer.id}"
    for subject in ("oplog.0.stray", "oplog.0.a/B/%00", elsewhere):
        await oplog.storage.jetstream.publish(subject, b"stray")
    await oplog.storage.halts.store.put("stray", b"\xff")
    assert await state(oplog, writer) == ("idle", None)
