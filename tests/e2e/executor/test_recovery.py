import os
import signal

import psutil
import pytest

import perdure
from perdure_bus.storage import Storage
from perdure_contracts.base import now
from perdure_contracts.entries import Park, Wake
from perdure_contracts.frames import (
    HASH_HEADER,
    WRITER_HEADER,
    encode_entry,
    encode_frame,
    frame_hash,
)
from perdure_contracts.names import AgentId
from tests.support.apps import APPS, Remote, assert_each_start_has_one_end
from tests.support.waiting import eventually


async def test_accepted_invocations_finish_after_a_kill_with_nobody_asking(
    worker, outside, kill_executor
):
    outside.hold("work")
    await worker.send("with_cleanup", port=outside.port)
    await worker.send("nap", seconds=0.1)
    await outside.seen("work")
    await kill_executor()
    await outside.seen("work", times=2)
    assert outside.keys("clean-up") == []
    outside.release()
    assert [finish["outcome"] for finish in await worker.logged("finish", 2)] == ["ok", "ok"]
    assert len(set(outside.keys("work"))) == len(outside.keys("clean-up")) == 1
    assert_each_start_has_one_end(await worker.log())


async def test_unloading_an_agent_does_not_run_its_finally_block(worker, outside):
    outside.hold("work")
    key = await worker.send("with_cleanup", port=outside.port)
    await outside.seen("work")
    await worker.reload()
    await outside.seen("work", times=2)
    assert len(await worker.log("start")) == 1
    outside.release()
    await worker.result(key)
    assert len(outside.keys("clean-up")) == 1


async def append_behind_its_back(nats, agent, entry, *, damaged=False):
    """Under the owner's own name, so that only a refused append can tell it."""
    storage, name = await Storage.open(nats), AgentId.parse(agent.id)
    head, _ = [frame async for frame in storage.logs.read(name)][-1]
    entry.index, entry.at = head.length, now()
    body = encode_frame("wrong" if damaged else head.hash, [encode_entry(entry)])
    owner = (await agent.log("claim"))[-1]["executor"]
    headers = {HASH_HEADER: frame_hash(body), WRITER_HEADER: owner}
    await storage.logs.append(name, head.sequence, body, headers)


async def test_a_refused_append_stops_that_copy_whatever_its_code_catches(nats, citizen, outside):
    outside.hold("first")
    script = """
        for what in ("first", "second", "third"):
            try:
                await report(port, what)
            except BaseException:
                pass
    """
    await citizen.begin(script, outside.port)
    await outside.seen("first")
    await append_behind_its_back(nats, citizen, Park(reason="It was taken over.", by="another"))
    before = await citizen.log()
    outside.release()
    # The first copy's append of this is refused, so it is the next copy that accepts it.
    await citizen.send("keep", value=1)
    assert [entry["kind"] for entry in (await citizen.log())[len(before) :]] == ["invoke"]
    assert [effect.what for effect in outside.effects] == ["first"]


async def test_an_agent_is_never_replayed_across_a_break_in_its_chain(nats, citizen):
    await citizen.call("keep", value=1)
    await append_behind_its_back(nats, citizen, Wake(), damaged=True)
    with pytest.raises(perdure.RequestError, match="stopped as corrupt"):
        await citizen.call("keep", value=2)
    assert await citizen.status() == "corrupt"


async def test_time_randomness_and_the_order_of_sets_replay_in_another_process(
    remote, worker, kill_executor
):
    await worker.call("draw")
    first, second = await worker.call("draw")
    await kill_executor()
    assert await worker.call("recall") == [first, second]
    (other,) = await remote.agent("workshop/Worker").call("draw")
    assert len({first[3], second[3], other[3]}) == 3
    assert [line["text"] for line in await worker.log("log")] == ["drew 6", "drew 6"]


async def test_a_sleep_survives_a_kill(worker, kill_executor):
    await worker.send("nap", seconds=4)
    await worker.logged("sleep")
    await kill_executor()
    (finish,) = await worker.logged("finish")
    assert finish["result"] >= 4


async def test_a_call_that_may_have_run_is_never_reported_as_denied_or_run_against_its_wish(
    remote, outside, kill_executor
):
    once, guarded = remote.agent("workshop/Worker"), remote.agent("workshop/Worker")
    outside.hold("once", "guarded")
    await once.send("use", key="k", tool="report_once", args={"port": outside.port, "what": "once"})
    args = {"port": outside.port, "what": "guarded", "allowed_times": 1}
    await guarded.send("use", key="k", tool="guarded", args=args)
    await outside.seen("once")
    await outside.seen("guarded")
    await kill_executor()
    for agent in (once, guarded):
        assert (await agent.result("k")).startswith("OutcomeUnknown: ")
    assert len(outside.keys("once")) == len(outside.keys("guarded")) == 1


async def test_code_that_does_otherwise_on_replay_stops_and_leaves_the_log_alone(
    worker, kill_executor
):
    await worker.call("by_process")
    before = await worker.log()
    await kill_executor()
    with pytest.raises(perdure.RequestError, match="diverged") as refused:
        await worker.call("recall")
    assert f'The log:  calls echo with {{"value":{before[4]["args"]["value"]}}}' in str(
        refused.value
    )
    assert "return await tools.echo(os.getpid())" in str(refused.value)
    assert await worker.log() == before
    assert "Find the cause with `perdure replay`" in str(refused.value)
    assert await worker.status() == "diverged"


async def test_workers_and_their_children_die_with_their_executor(stack, scribe, kill_executor):
    key = await scribe.send("use", tool="shell", args={"script": "sleep 5; true"})
    executor = psutil.Process(*stack.pids("executor"))

    def family():
        children = executor.children(recursive=True)
        return children if any(child.name() == "sleep" for child in children) else None

    children = await eventually(family)
    for child in children:
        if child.name() == "sleep":
            child.suspend()  # So that it cannot simply run out.
    await kill_executor()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await eventually(lambda: all(map(is_gone, children)))
    await scribe.result(key)


async def test_another_executor_finishes_the_work_of_one_that_is_frozen(new_stack, outside):
    stack = new_stack(executors=2)
    stack.cli("deploy", APPS / "workshop")
    async with Remote.of(stack) as remote:
        agents = [remote.agent("workshop/Worker") for _ in range(16)]
        outside.hold("work")
        keys = [await agent.send("with_cleanup", port=outside.port) for agent in agents]
        await outside.seen("work", times=16)
        assert len({(await agent.log("claim"))[0]["executor"] for agent in agents}) == 2
        frozen = stack.pids("executor")[0]
        os.kill(frozen, signal.SIGSTOP)
        try:
            outside.release()
            for agent in agents:
                await agent.logged("finish")
        finally:
            os.kill(frozen, signal.SIGCONT)
        for agent, key in zip(agents, keys, strict=True):
            assert await agent.call("keep", value=await agent.result(key)) == [None]
            assert_each_start_has_one_end(await agent.log())
        assert len(outside.keys("clean-up")) == len(set(outside.keys("clean-up"))) == 16
