"""Executors join, drain and freeze. Requests are sent once, so that an error would show."""

import asyncio
import os
import re
import signal

import httpx
import pytest

from perdure_bus import rpc
from perdure_bus.roster import assign
from perdure_contracts import executor_api as api
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Refusal
from tests.support.apps import assert_each_start_has_one_end, unique
from tests.support.waiting import eventually

TWICE = "return [await once(port, f'{self.name} 1'), await once(port, f'{self.name} 2')]"


def id_of(log):
    return re.findall(r"This is (executor-\w+)", log.read_text())[-1]


@pytest.fixture
def owned_by(stack, remote):
    """A new agent on a shard of this executor, or else of the stack's own."""

    def choose(other, *, kind="Citizen", its=True):
        owners = assign([id_of(other.log), id_of(stack.home / "logs/executor-1.log")])
        while True:
            agent = remote.agent(f"town/{kind}")
            if (owners[AgentId.parse(agent.id).shard] == id_of(other.log)) == its:
                return agent

    return choose


@pytest.fixture
async def run_once(stack, outside):
    headers = {"Authorization": f"Bearer {stack.token}"}
    async with httpx.AsyncClient(base_url=stack.url, headers=headers, timeout=90) as http:

        async def run(agent, script):
            app, kind, name = agent.id.split("/")
            path = f"/v1/apps/{app}/agents/{kind}/{name}/invoke/run"
            response = await http.post(path, json={"script": script, "port": outside.port})
            assert response.status_code == 200, response.text
            return response.json()["result"]

        yield run


async def held_in_first_call(agents, outside, run_once):
    firsts = [f"{AgentId.parse(agent.id).name} 1" for agent in agents]
    outside.hold(*firsts)
    results = asyncio.gather(*(run_once(agent, TWICE) for agent in agents))
    for first in firsts:
        await outside.seen(first)
    return results


async def logs(service, text):
    await eventually(lambda: text in service.read_text(), text)


async def test_a_draining_executor_finishes_its_calls_and_the_next_makes_the_rest(
    stack, another_executor, owned_by, outside, run_once
):
    leaver = another_executor()
    durable = [owned_by(leaver) for _ in range(3)]
    agents = [*durable, owned_by(leaver, kind="Visitor")]
    results = await held_in_first_call(agents, outside, run_once)
    os.kill(leaver.process.pid, signal.SIGTERM)
    await logs(stack.home / "logs/gateway.log", f"{id_of(leaver.log)} is leaving")
    assert await run_once(owned_by(leaver), "return 'served'") == "served"
    queued = asyncio.ensure_future(run_once(durable[0], "return 'after'"))
    outside.release()

    assert await results == [[1, 1]] * len(agents)
    assert await queued == "after"
    assert await asyncio.to_thread(leaver.wait) == 0
    for agent in durable:
        kinds = [entry["kind"] for entry in await agent.log("claim", "end", "defer", "attempt")]
        assert kinds == ["claim", "end", "defer", "claim", "attempt", "end"]


async def test_an_agent_keeps_waiting_where_its_ephemeral_callee_began(
    stack, another_executor, owned_by, outside, run_once
):
    leaver = another_executor()
    caller, callee = owned_by(leaver, its=False), owned_by(leaver, kind="Visitor")
    outside.hold("visit")
    inner = "return await once(port, 'visit')"
    script = f"return await other({callee.id!r}).run({inner!r}, port)"
    result = asyncio.ensure_future(run_once(caller, script))
    await outside.seen("visit")
    os.kill(leaver.process.pid, signal.SIGTERM)
    await logs(stack.home / "logs/executor-1.log", f"{id_of(leaver.log)} is leaving")
    outside.release()
    assert await result == 1


async def test_a_join_interrupts_no_call(stack, remote, another_executor, outside, run_once):
    agents = [remote.agent("town/Citizen") for _ in range(24)]
    results = await held_in_first_call(agents, outside, run_once)
    joiner = id_of(another_executor().log)
    await logs(stack.home / "logs/executor-1.log", f"{joiner} has joined")
    outside.release()
    assert await results == [[1, 1]] * len(agents)
    assert joiner in [(await agent.log("claim"))[-1]["executor"] for agent in agents]


async def test_a_call_that_outlasts_the_drain_runs_again_under_its_key(
    another_executor, owned_by, outside, run_once
):
    leaver = another_executor(PERDURE_DRAIN_SECONDS=0.2)
    agent = owned_by(leaver)
    outside.hold("slow")
    result = asyncio.ensure_future(run_once(agent, "return await report(port, 'slow')"))
    await outside.seen("slow")
    os.kill(leaver.process.pid, signal.SIGTERM)
    await outside.seen("slow", times=2)
    outside.release()
    assert await result == 2
    assert len(set(outside.keys("slow"))) == 1


async def test_the_new_owner_does_not_wait_for_a_draining_executor_that_is_killed(
    stack, another_executor, owned_by, outside, run_once
):
    leaver = another_executor()
    outside.hold("slow")
    result = asyncio.ensure_future(run_once(owned_by(leaver), "return await report(port, 'slow')"))
    await outside.seen("slow")
    os.kill(leaver.process.pid, signal.SIGTERM)
    await logs(stack.home / "logs/executor-1.log", f"{id_of(leaver.log)} is leaving")
    leaver.kill()
    await outside.seen("slow", times=2)
    outside.release()
    assert await result == 2


async def test_a_frozen_executor_wakes_to_no_stale_read_no_append_and_no_call(
    another_executor, owned_by, outside, run_once, nats
):
    sleeper = another_executor()
    read, busy = owned_by(sleeper), owned_by(sleeper)
    await read.call("keep", value="old")
    outside.hold("first")
    script = "await report(port, 'first'); return await report(port, 'second')"
    result = asyncio.ensure_future(run_once(busy, script))
    await outside.seen("first")

    os.kill(sleeper.process.pid, signal.SIGSTOP)
    try:
        outside.release()
        assert await result == 1
        await read.call("keep", value="new")
        before = await busy.log()
        look = api.InvokeRequest(agent=read.id, key=unique(), method="look", args="{}", caller="t")
        asked = rpc.ask(nats, api.INVOKE, look, executor=id_of(sleeper.log), timeout=60)
        answer = asyncio.ensure_future(asked)
        await nats.flush()
    finally:
        os.kill(sleeper.process.pid, signal.SIGCONT)
    (outcome,) = await asyncio.gather(answer, return_exceptions=True)
    assert isinstance(outcome, Refusal) or outcome.finished.result == '["old","new"]'
    await busy.call("keep", value=1)
    log = await busy.log()
    assert {entry["kind"] for entry in log[len(before) :]} <= {"claim", "invoke", "begin", "finish"}
    assert_each_start_has_one_end(log)
    assert len(outside.keys("second")) == 1
