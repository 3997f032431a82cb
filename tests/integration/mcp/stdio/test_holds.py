"""Calls that wait for a ruling."""

import asyncio

import pytest

from perdure_contracts.calls import Call, Session, Tool
from perdure_guard.gate import Caller
from tests.support.mcp.guarding import (
    call,
    cancellation,
    error_text,
    recorded,
    saying,
)
from tests.support.waiting import eventually


@pytest.mark.parametrize("approved", [True, False])
async def test_a_held_call_waits_for_its_ruling_while_others_go_on(client, gate, approved):
    client.send(call(1, "deploy", reply=saying("deployed")))
    await gate.workspace.asked()
    assert (await client.ask(call(2, "ls")))["id"] == 2
    assert len(await client.heard_by_server()) == 1

    await gate.workspace.decide(approved)
    answer = await client.next()
    assert answer["result"] == saying("deployed") if approved else "ann" in error_text(answer)
    assert len(await client.heard_by_server()) == 1 + approved


async def test_a_call_that_is_cancelled_while_held_is_withdrawn_and_never_made(client, gate):
    client.send(call(1, "deploy"))
    await gate.workspace.asked()
    client.send(cancellation(1))
    await eventually(lambda: gate.workspace.withdrawn == [0])
    await gate.workspace.decide(True)
    assert await client.heard_by_server() == []


async def test_cancelling_one_held_call_of_a_batch_answers_the_others(client, gate):
    client.send([call(1, "ls"), call(2, "deploy")])
    await gate.workspace.asked()
    [answer] = await client.ask(cancellation(2))
    assert (answer["id"], "batch" in error_text(answer)) == (1, True)
    assert (gate.workspace.withdrawn, await client.heard_by_server()) == ([0], [])


async def test_a_call_that_comes_back_with_the_input_it_needed_is_approved_once(client, gate):
    needs_input = {"resultType": "input_required", "requestState": "state"}
    first = call(1, "deploy", reply=needs_input)
    client.send(first)
    await gate.workspace.decide(True)
    assert (await client.next())["result"] == needs_input

    resumed = {"requestState": "state", "inputResponses": {}}
    other = call(2, "deploy", reply=needs_input, target="production")
    client.send(other | {"params": other["params"] | resumed})
    await gate.workspace.decide(False, 1)
    assert "ann" in error_text(await client.next())
    again = await client.ask(first | {"id": 3, "params": first["params"] | resumed})
    assert (again["result"], len(gate.workspace.holds)) == (needs_input, 2)


async def test_a_call_that_a_hook_had_approved_needs_no_second_approval_but_only_once(client, gate):
    tool = Tool(name="deploy", kind="mcp", server="files")
    seen = Call(source="hook", client="codex", session=Session(id="h"), tool=tool, args={"to": 1})
    by_hook = asyncio.create_task(gate.judge(seen, patience=60, caller=Caller(route="codex")))
    await gate.workspace.decide(True)
    assert (await by_hook).outcome == "allow"

    assert (await client.ask(call(1, "deploy", to=1)))["result"] == {}
    assert len(await recorded(gate, "call")) == 1
    client.send(call(2, "deploy", to=1))
    await gate.workspace.asked(1)
