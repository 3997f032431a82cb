import asyncio

import pytest

from perdure_contracts import limits
from perdure_contracts.entries import Log, Start, Wake
from perdure_contracts.oplog_api import APPENDED, CHECK_CHAIN, HISTORY, SHOW_AGENT, ChainReport
from perdure_contracts.payloads import Blob
from perdure_contracts.problems import Code


async def test_pages_hold_whole_frames_and_add_up_to_the_log(oplog):
    writer = await oplog.agent("any name. * > / ключ")
    for key in "abc":
        await writer.run(key)
    pages = await oplog.pages(HISTORY, agent=writer.id, limit=4)
    assert [len(page.entries) for page in pages] == [5, 5, 5, 2]
    assert [entry for page in pages for entry in page.entries] == writer.entries


async def test_a_page_that_ends_with_the_log_says_so_and_its_cursor_follows_on(oplog):
    writer = await oplog.agent()
    page = await oplog.ask(HISTORY, agent=writer.id, limit=2)
    assert not page.more
    empty = await oplog.ask(HISTORY, agent=writer.id, cursor=page.cursor)
    assert (empty.entries, empty.cursor, empty.more) == ([], page.cursor, False)
    await writer.append(Wake())
    assert (
        await oplog.ask(HISTORY, agent=writer.id, cursor=page.cursor)
    ).entries == writer.entries[2:]


async def test_pages_are_bounded_in_bytes(oplog):
    writer = await oplog.agent()
    for _ in range(20):
        await writer.append(Log(text="x" * limits.FRAME_BYTES))
    pages = await oplog.pages(HISTORY, agent=writer.id, limit=limits.PAGE_ITEMS)
    assert max(len(page.model_dump_json()) for page in pages) < limits.MESSAGE_BYTES / 4
    assert [entry for page in pages for entry in page.entries] == writer.entries


@pytest.mark.parametrize("endpoint", [HISTORY, CHECK_CHAIN, SHOW_AGENT], ids=lambda e: e.subject)
async def test_an_unknown_agent_is_not_found_and_a_bad_id_is_invalid(oplog, endpoint):
    unknown = oplog.writer().id
    refusal = await oplog.refusal(endpoint, agent=unknown)
    assert refusal.code is Code.NOT_FOUND
    assert unknown in refusal.detail
    assert (await oplog.refusal(endpoint, agent="app/Type/\0")).code is Code.INVALID


async def test_a_mangled_cursor_or_another_agents_is_refused(oplog):
    writer, other = await oplog.agent("a"), await oplog.agent("b")
    own = (await oplog.ask(HISTORY, agent=writer.id)).cursor
    foreign = (await oplog.ask(HISTORY, agent=other.id)).cursor
    for cursor in ("0", "ключ", "\0", own[:-4], own[::-1], foreign):
        refusal = await oplog.refusal(HISTORY, agent=writer.id, cursor=cursor)
        assert refusal.code is Code.INVALID
        assert "cursor" in refusal.detail


async def test_a_follower_gets_every_entry_of_an_agent_that_did_not_exist_yet(oplog):
    writer = oplog.writer()
    page = await oplog.ask(HISTORY, agent=writer.id, wait=0.01)
    assert (page.entries, page.more) == ([], False)
    # Were the follower woken only by its time-out, this would outlast the test's own.
    for _ in range(20):
        request = {"agent": writer.id, "cursor": page.cursor, "wait": limits.LONG_POLL_SECONDS}
        following = asyncio.create_task(oplog.ask(HISTORY, **request))
        await oplog.ask(HISTORY, **request | {"wait": 0.02})
        assert not following.done()
        await writer.append(Wake())
        page = await following
        assert page.entries == writer.entries[-1:]


async def test_a_stored_frame_is_announced_without_its_body(oplog):
    writer = oplog.writer()
    announcements = await oplog.nats.subscribe(APPENDED + writer.agent.subject)
    await writer.create()
    message = await announcements.next_msg(limits.REQUEST_SECONDS)
    assert (message.data, message.headers["Nats-Sequence"]) == (b"", str(writer.head.sequence))


async def test_entries_before_a_break_are_served_and_then_it_is_refused(oplog):
    writer = await oplog.agent()
    await writer.run("k")
    await writer.remove_frame(1)
    page = await oplog.ask(HISTORY, agent=writer.id)
    assert (page.entries, page.more) == (writer.entries[:2], True)
    refusal = await oplog.refusal(HISTORY, agent=writer.id, cursor=page.cursor)
    assert refusal.code is Code.HALTED
    assert "corrupt" in refusal.detail
    report = await oplog.ask(CHECK_CHAIN, agent=writer.id)
    assert (report.ok, report.frames, report.entries) == (False, 1, 2)
    assert "entry 2" in report.reason


async def test_a_later_releases_frame_is_refused_with_the_fix(oplog):
    writer = oplog.writer()
    await writer.append_raw(b'{"version":2}')
    for endpoint in (HISTORY, CHECK_CHAIN):
        assert "Upgrade perdure" in (await oplog.refusal(endpoint, agent=writer.id)).detail


async def test_blobs_stay_references_and_the_check_finds_a_missing_one(oplog):
    writer = await oplog.agent()
    stored, missing = await oplog.storage.blobs.put(b"{}"), Blob.of(b"[]")
    await writer.append(Start(tool="knife", args=stored))
    assert (await oplog.ask(HISTORY, agent=writer.id)).entries[2].args == stored
    assert await oplog.ask(CHECK_CHAIN, agent=writer.id) == ChainReport(
        ok=True, frames=2, entries=3
    )
    await writer.append(Start(tool="knife", args=missing))
    report = await oplog.ask(CHECK_CHAIN, agent=writer.id)
    assert (report.ok, report.frames, report.entries) == (False, 2, 3)
    assert missing.sha256 in report.reason
