"""What updates, reverts, forks, cancellations and deletions do to the answers."""

import asyncio

import pytest

from perdure_contracts import limits
from perdure_contracts.entries import (
    Begin,
    Cancel,
    Claim,
    Finish,
    Fork,
    Grant,
    Park,
    Resume,
    Revert,
    Unsaved,
    Update,
    Wake,
)
from perdure_contracts.manifest import Card
from perdure_contracts.oplog_api import CHECK_CHAIN, HISTORY, SHOW_AGENT, ChainReport
from perdure_contracts.payloads import Blob
from perdure_contracts.problems import Code
from tests.integration.bus.writer import invoke
from tests.support.waiting import eventually

BRANCH = {"incarnation": "two", "by": "operator", "request": "request"}


async def invocations(oplog, writer):
    detail = await oplog.show(writer)
    return detail.status, detail.unfinished, [(i.key, i.status) for i in reversed(detail.recent)]


async def is_trimmed_to(writer, frames):
    return await writer.in_stream() == writer.sequences[-frames:]


async def test_a_revert_goes_back_to_the_revision_that_was_in_force(oplog):
    async def revision_after(entry):
        await writer.append(entry)
        return (await oplog.show(writer)).revision

    writer = await oplog.agent()
    assert await revision_after(Update(revision="r2", by="operator")) == "r2"  # Entry 2
    assert await revision_after(Update(revision="r3", by="operator")) == "r3"
    assert await revision_after(Revert(to=3, **BRANCH)) == "r2"  # Entry 4
    assert await revision_after(Update(revision="r4", by="operator")) == "r4"
    assert await revision_after(Revert(to=5, **BRANCH)) == "r2"
    assert await revision_after(Revert(to=2, **BRANCH)) == "r1"


async def test_a_cancel_ends_a_queued_invocation_and_leaves_a_running_one_to_its_finish(oplog):
    writer = await oplog.agent()
    await writer.append(invoke("a"), Begin(invocation=2), invoke("b"))
    await writer.append(Cancel(invocation=2, by="operator"), Cancel(invocation=4, by="operator"))
    assert await invocations(oplog, writer) == (
        "running",
        1,
        [("a", "running"), ("b", "cancelled")],
    )
    await writer.append(Finish(invocation=2, outcome="ok"))
    assert await invocations(oplog, writer) == ("idle", 0, [("a", "ok"), ("b", "cancelled")])


async def test_a_revert_ends_every_invocation_but_the_one_that_goes_on(oplog):
    writer = await oplog.agent()
    await writer.append(invoke("a"), Begin(invocation=2), invoke("b"), Park(reason="It crashed."))
    await oplog.show(writer)
    revert = await writer.append(Revert(to=4, key="a", method="run", **BRANCH))
    ended = [("a", "cancelled"), ("b", "cancelled")]
    assert await invocations(oplog, writer) == ("running", 1, [*ended, ("a", "running")])
    await writer.append(Finish(invocation=revert, outcome="ok"))
    assert await invocations(oplog, writer) == ("idle", 0, [*ended, ("a", "ok")])


async def test_a_fork_creates_an_agent_and_its_blobs_are_checked(oplog):
    writer, lost = oplog.writer(), Blob.of(b"lost")
    source = {"source": "app/Parcel/other", "to": 9, "revision": "r7", "blobs": [lost]}
    await writer.append(Claim(executor="first"), Fork(key="k", method="run", **source, **BRANCH))
    detail = await oplog.show(writer)
    assert (detail.revision, detail.created_at) == ("r7", writer.entries[1].at)
    assert await invocations(oplog, writer) == ("running", 1, [("k", "running")])
    assert await oplog.history(writer) == writer.entries
    assert lost.sha256 in (await oplog.ask(CHECK_CHAIN, agent=writer.id)).reason


async def test_an_agent_that_someone_stopped_is_interrupted(oplog):
    writer = await oplog.agent()
    await writer.append(Park(reason="operator interrupted it.", by="operator"), invoke("k"))
    assert await oplog.agents(status="interrupted") == [writer.id]
    await writer.append(Resume(by="operator"), Park(reason="It keeps crashing."))
    assert (await oplog.show(writer)).status == "parked"


async def test_the_newest_reason_for_a_missed_snapshot_is_shown_until_one_is_taken(oplog):
    writer = await oplog.agent()
    await writer.append(Unsaved(reason="A lock."), Unsaved(reason="A socket."), Wake())
    assert (await oplog.show(writer)).warning == "A socket."
    await writer.snapshot()
    assert (await oplog.show(writer)).warning is None


async def test_a_grant_is_found_by_its_text(oplog):
    writer = await oplog.agent()
    card = Card.model_validate({"lowerBound": {"positive": ["env() @ ?agent : read : COLOUR"]}})
    await writer.append(Grant(id="g", card=card, by="operator"))
    assert await oplog.search(text="colour") == writer.entries[2:]


@pytest.mark.parametrize("damaged", [False, True])
async def test_a_deleted_agent_is_gone_and_a_new_one_of_its_name_starts_afresh(oplog, damaged):
    writer = await (await oplog.agent()).live(3)
    cursor = (await oplog.ask(HISTORY, agent=writer.id, limit=1)).cursor
    await writer.append(invoke("open"), Unsaved(reason="A lock."), Park(reason="It crashed."))
    if damaged:
        await writer.append_damaged(Wake())
    first = await writer.delete() + 1
    assert await oplog.agents() == await oplog.search() == []
    for endpoint in (HISTORY, CHECK_CHAIN, SHOW_AGENT):
        assert (await oplog.refusal(endpoint, agent=writer.id)).code is Code.NOT_FOUND
    await eventually(lambda: is_trimmed_to(writer, 1))

    await (await writer.create()).live(3)
    await eventually(lambda: is_trimmed_to(writer, 4))
    own, detail = writer.entries[first:], await oplog.show(writer)
    assert (detail.status, detail.warning, detail.created_at) == ("idle", None, own[1].at)
    assert (detail.entries, detail.invocations, len(detail.recent)) == (len(own), 3, 3)
    assert await oplog.history(writer, limit=3) == own == (await oplog.search())[::-1]
    report = await oplog.ask(CHECK_CHAIN, agent=writer.id)
    assert report == ChainReport(ok=True, frames=10, entries=len(own))
    assert (await oplog.refusal(HISTORY, agent=writer.id, cursor=cursor)).code is Code.NOT_FOUND


async def test_a_follower_is_told_of_a_deletion_and_a_later_one_gets_the_new_agent(oplog):
    writer = await oplog.agent()
    follow = {"agent": writer.id, "wait": limits.LONG_POLL_SECONDS}
    cursor = (await oplog.ask(HISTORY, agent=writer.id)).cursor
    told, _ = await asyncio.gather(oplog.refusal(HISTORY, **follow, cursor=cursor), writer.delete())
    assert (told.code, "was deleted" in told.detail) == (Code.NOT_FOUND, True)
    page, _ = await asyncio.gather(oplog.ask(HISTORY, **follow), writer.create())
    assert page.entries == writer.entries[3:]


async def test_a_history_begins_at_any_index_in_the_archive_or_the_stream(oplog):
    writer = await (await oplog.agent()).live(5)
    await eventually(lambda: is_trimmed_to(writer, 4))
    for since in range(len(writer.entries) + 2):
        assert await oplog.history(writer, since=since, limit=10) == writer.entries[since:]


async def test_a_follower_may_ask_for_an_index_that_is_yet_to_come(oplog):
    writer = await oplog.agent()
    cursor = (await oplog.ask(HISTORY, agent=writer.id, since=3)).cursor
    await writer.append(Wake(), Wake())
    assert (await oplog.ask(HISTORY, agent=writer.id, cursor=cursor)).entries == writer.entries[3:]
