"""Durable agents wait for a decider."""

import asyncio
import json

import pytest

from tests.e2e.gate.governing import apply, only_for
from tests.support.apps import Remote, assert_each_start_has_one_end
from tests.support.holds import held, is_pending
from tests.support.stack import PERDURE
from tests.support.waiting import eventually


async def test_a_hold_outlives_the_whole_stack_and_its_tool_runs_once(governed, citizen, outside):
    key = await citizen.begin("return await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    governed.kill()
    await asyncio.to_thread(governed.up)
    assert outside.effects == []

    # The same token invoked the agent, whose calls are made with its own credential.
    await asyncio.to_thread(governed.cli, "holds", "approve", hold, "--note", "Checked.")
    async with Remote.of(governed) as citizen.api:
        (finish,) = await citizen.logged("finish")
        assert finish["result"] == await citizen.result(key) == 1
        (ruling,) = await citizen.log("ruling")
        assert_each_start_has_one_end(await citizen.log())
    assert (ruling["ruling"]["by"], ruling["ruling"]["note"]) == ("admin", "Checked.")
    assert len(outside.effects) == 1


async def test_a_held_agent_needs_no_executor_until_the_deadline(governed, citizen, outside):
    await citizen.begin("await pay(port, 'big', 900)", outside.port)
    await held(citizen)
    (hold,) = await citizen.log("hold")

    async def waits_for_the_deadline():
        return hold["terms"]["until"] in [wait["until"] for wait in await citizen.log("wait")]

    await eventually(waits_for_the_deadline)


async def test_invoke_says_that_it_waits_for_an_approval(governed, citizen, outside):
    await citizen.begin("await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    (invoked,) = await citizen.log("invoke")
    command = "invoke", citizen.id, invoked["method"], json.dumps(invoked["args"])
    waiting = await asyncio.create_subprocess_exec(
        *PERDURE, *command, env=governed.env, stderr=asyncio.subprocess.PIPE
    )
    try:
        assert f"perdure holds show {hold}" in (await waiting.stderr.readline()).decode()
    finally:
        waiting.kill()
        await waiting.wait()


async def test_agent_show_names_the_hold(governed, citizen, outside):
    await citizen.begin("await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    shown = await asyncio.to_thread(governed.cli, "agent", "show", citizen.id)
    assert f"holds        {hold}\n" in shown.stdout


async def test_a_denial_tells_the_agent_who_and_why(citizen, holds, outside):
    key = await citizen.begin("await pay(port, 'big', 900)", outside.port)
    await holds.decide(await held(citizen), "deny", "Not this month.")
    assert await citizen.result(key) == (
        "Denied: The call was held (rules: big-payments), and admin denied it. Not this month."
    )
    assert outside.effects == []


async def test_an_approval_covers_every_attempt_of_its_call_and_no_other_call(
    citizen, holds, outside, restart
):
    outside.hold("big")
    script = "return [await pay(port, 'big', 900) for _ in range(2)]"
    key = await citizen.begin(script, outside.port)
    await holds.decide(await held(citizen), "approve", "")
    await outside.seen("big")
    await restart("executor")
    await outside.seen("big", times=2)
    outside.release()
    await holds.decide(await held(citizen, 2), "deny", "")
    assert (await citizen.result(key)).startswith("Denied")
    assert len(set(outside.keys("big"))) == 1


async def test_an_approved_call_is_still_stopped_by_a_newer_block(remote, citizen, holds, outside):
    key = await citizen.begin("await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    await apply(remote, only_for(citizen, "true"))
    await holds.decide(hold, "approve", "")
    assert (await citizen.result(key)).startswith("Denied")
    assert outside.effects == []


async def test_an_approval_does_not_answer_a_newer_ask(remote, citizen, holds, outside):
    key = await citizen.begin("await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    await apply(remote, only_for(citizen, "true", "action: ask\n    wait: 1h"))
    await holds.decide(hold, "approve", "")
    await holds.decide(await held(citizen, 2), "deny", "")
    assert "(rules: big-payments, for-one)" in await citizen.result(key)
    assert outside.effects == []


async def test_a_label_is_held_against_later_calls_and_not_the_one_that_earned_it(
    remote, citizen, holds, outside
):
    labelling = "  - {id: paid, when: tool.name == 'pay', action: flag, labels: [paid]}\n"
    await apply(remote, labelling + only_for(citizen, "'paid' in session.labels"))
    key = await citizen.begin("return await pay(port, 'big', 900)", outside.port)
    await holds.decide(await held(citizen), "approve", "")
    assert await citizen.result(key) == 1
    assert "for-one" in await citizen.run("await pay(port, 'small', 5)", outside.port)


async def test_a_ruling_that_the_agent_could_not_act_on_at_once_still_wakes_it(
    remote, citizen, holds, outside
):
    await citizen.begin("await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    await citizen.logged("sleep")
    await remote.interrupt(citizen.id)
    waits = len(await citizen.log("wait"))
    await holds.decide(hold, "approve", "")
    await citizen.logged("wait", waits + 1)
    await remote.resume(citizen.id)
    await outside.seen("big")


async def test_a_fork_has_no_share_in_a_hold_and_a_revert_withdraws_it(remote, citizen, outside):
    await citizen.run("pass")
    (finish,) = await citizen.log("finish")
    key = await citizen.begin("await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    twin = remote.agent("town/Citizen")
    await remote.fork(citizen.id, twin.id.rpartition("/")[2])
    assert (await twin.result(key)).startswith("OutcomeUnknown")
    assert await is_pending(citizen, hold)

    await remote.revert(citizen.id, to=finish["index"] + 1)
    assert await citizen.run("return 1") == 1

    async def is_withdrawn():
        return not await is_pending(citizen, hold)

    await eventually(is_withdrawn)
    assert outside.effects == []


async def test_an_at_most_once_tool_that_was_held_runs_after_a_move(
    remote, citizen, holds, outside
):
    await apply(remote, only_for(citizen, "true", "action: ask\n    wait: 1h"))
    key = await citizen.begin("return await once(port, 'once')", outside.port)
    hold = await held(citizen)
    await citizen.reload()
    await holds.decide(hold, "approve", "")
    assert await citizen.result(key) == 1


async def test_with_no_answer_the_rule_says_what_happens(citizen, outside):
    said = await citizen.run("await pay(port, 'hasty', 1, 'HASTY')", outside.port)
    assert "nobody approved it in time" in said
    assert await citizen.run("return await pay(port, 'lenient', 1, 'LENIENT')", outside.port) == 1
    assert [effect.what for effect in outside.effects] == ["lenient"]


async def test_the_decider_sees_the_arguments_that_middleware_passes_on(citizen, holds, outside):
    key = await citizen.begin("return await pay_more(port, 'more', 90)", outside.port)
    hold = await held(citizen)
    assert (await holds.show(hold))["args"]["amount"] == 900
    await citizen.reload()
    await holds.decide(hold, "approve", "")
    assert await citizen.result(key) == 900
    assert len(outside.effects) == 1


async def test_a_request_and_a_call_to_another_agent_can_be_held(
    remote, sender, citizen, holds, site
):
    callee = remote.agent("town/Citizen")
    asking = await citizen.begin(f"return await other({callee.id!r}).keep(1)")
    deleting = await sender.send("request", verb="DELETE", url=site.url, body="gone")
    waiting = [await held(agent) for agent in (citizen, sender)]
    assert (site.visits, await callee.call("look")) == ([], [])
    for agent, hold in zip((citizen, sender), waiting, strict=True):
        await agent.reload()
        await holds.decide(hold, "approve", "")
    assert (await citizen.result(asking), await sender.result(deleting)) == ([1], "gone")


@pytest.mark.parametrize("end", ["cancel", "delete_agent"])
async def test_a_hold_is_withdrawn_when_its_call_will_never_run(remote, citizen, outside, end):
    await citizen.begin("await pay(port, 'big', 900)", outside.port)
    hold = await held(citizen)
    await getattr(remote, end)(citizen.id)

    async def is_withdrawn():
        return not await is_pending(citizen, hold)

    await eventually(is_withdrawn)
