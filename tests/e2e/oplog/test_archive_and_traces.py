"""Trimming and tracing on the real stack, with real kills."""

import os
import signal

import pytest

import perdure
from perdure_bus.roster import Roster
from perdure_contracts.executor_api import DELETE, FORK, REVERT
from perdure_contracts.names import AgentId
from tests.integration.oplog.otlp_collector import attributes, run_collector
from tests.support.apps import APPS, unique
from tests.support.outside import run_outside
from tests.support.stack import stack_factory
from tests.support.waiting import eventually

TALLY = """
    import perdure

    @perdure.agent(snapshot=perdure.Snapshot.every(1))
    class Tally:
        def __init__(self):
            self.texts = []

        async def add(self, text: str) -> int:
            self.texts.append(text[:10])
            return len(self.texts)
"""


@pytest.fixture(scope="module")
def collector():
    with run_collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def stack(collector):
    settings = {
        "PERDURE_ARCHIVE_SECONDS": "0.2",
        "PERDURE_ARCHIVE_ENTRIES": "1",
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
    }
    with stack_factory() as new_stack:
        yield new_stack(env=settings)


@pytest.fixture
async def operate(nats):
    """Ask an agent's executor directly."""

    async def ask(endpoint, agent, **fields):
        request = endpoint.request(agent=agent.id, by="test", key=unique(), **fields)
        return await roster.ask(AgentId.parse(agent.id), endpoint, request)

    roster = Roster(nats)
    await roster.open()
    return ask


@pytest.fixture
async def tally(remote):
    app = await remote.deploy_code(TALLY, "agents: {Tally: {}}")
    return remote.agent(f"{app}/Tally")


async def kill(stack, *roles):
    pids = {pid for role in roles for pid in stack.pids(role)}
    for pid in pids:
        os.kill(pid, signal.SIGKILL)

    def is_back():
        return (status := stack.status()).ready and pids.isdisjoint(p.pid for p in status.processes)

    await eventually(is_back)


async def trimmed_to(storage, agent, kind, count):
    """Wait until the stream itself holds only so many entries of a kind."""
    agent = AgentId.parse(agent.id)

    async def is_so():
        frames = storage.messages.each(storage.layout.stream_of(agent.shard), agent.subject)
        return sum([f.body.count(b'"kind":"%s"' % kind.encode()) async for f in frames]) <= count

    await eventually(is_so, f"at most {count} {kind} entries in the stream")


async def test_a_log_is_trimmed_behind_a_snapshot_and_goes_on_after_a_restart(
    stack, storage, tally
):
    keys = [unique() for _ in range(12)]
    for number, key in enumerate(keys, 1):
        assert await tally.call("add", key=key, text="x") == number
    await tally.logged("snapshot", 12)
    before = await tally.log()
    await trimmed_to(storage, tally, "finish", 3)
    assert await tally.log() == before

    await kill(stack, "executor", "oplog", "nats")
    assert await tally.call("add", text="x") == 13
    assert await tally.call("add", key=keys[0], text="x") == 1
    await tally.logged("snapshot", 13)
    log = await tally.log()
    assert log[: len(before)] == before
    assert [entry["index"] for entry in log] == list(range(len(log)))
    detail = await tally.api.show_agent(tally.id)
    assert (detail["status"], detail["entries"], detail["invocations"]) == ("idle", len(log), 13)
    assert len(stack.cli("oplog", tally.id, "--json").stdout.splitlines()) == len(log)


async def test_an_agent_is_forked_and_reverted_into_its_archive_while_the_oplog_service_is_frozen(
    stack, storage, remote, tally, operate
):
    for _ in range(8):
        await tally.call("add", text="x")
    await trimmed_to(storage, tally, "finish", 3)
    (pid,) = stack.pids("oplog")
    os.kill(pid, signal.SIGSTOP)
    try:
        copy = remote.agent(tally.id.rpartition("/")[0])
        await operate(FORK, tally, name=copy.id.rpartition("/")[2], invocations=5)
        await operate(REVERT, tally, invocations=7)
        assert [await each.call("add", text="x") for each in (copy, tally)] == [4, 2]
    finally:
        os.kill(pid, signal.SIGCONT)
    for each in (copy, tally):
        assert await each.status() == "idle"
        assert (await remote.check_chain(each.id))["ok"]


async def test_a_deleted_agent_is_purged_and_its_name_begins_again(storage, tally, operate):
    for _ in range(4):
        await tally.call("add", text="x")
    await trimmed_to(storage, tally, "finish", 3)
    await operate(DELETE, tally)
    with pytest.raises(perdure.RequestError, match="was deleted"):
        await tally.log()
    await trimmed_to(storage, tally, "finish", 0)
    assert [await tally.call("add", text="x") for _ in range(5)] == [1, 2, 3, 4, 5]
    await trimmed_to(storage, tally, "finish", 3)
    detail = await tally.api.show_agent(tally.id)
    assert len(await tally.log("finish")) == detail["invocations"] == 5


async def test_one_trace_spans_an_executor_that_is_killed_in_the_middle_of_a_call(
    stack, remote, collector
):
    stack.cli("deploy", APPS / "workshop")
    worker = remote.agent("workshop/Worker")
    async with run_outside() as outside:
        outside.hold("work")
        key = await worker.send("with_cleanup", port=outside.port)
        await outside.seen("work")
        await kill(stack, "executor")
        await outside.seen("work", times=2)
        outside.release()
        await worker.result(key)
    work, cleanup, whole = spans = await collector.received("workshop", 3)

    assert [span.name for span in spans] == ["report", "report", "Worker.with_cleanup"]
    assert len({span.trace_id for span in spans}) == 1
    assert work.parent_span_id == cleanup.parent_span_id == whole.span_id
    assert {"claim", "attempt"} <= {event.name for event in work.events}
    assert not cleanup.events
    (claim,) = whole.events
    assert attributes(claim)["perdure.executor"] == (await worker.log("claim"))[-1]["executor"]
