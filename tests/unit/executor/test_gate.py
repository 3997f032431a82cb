"""The gate at moments too brief to catch in a running executor. The log is never stored."""

import asyncio
from types import SimpleNamespace

import pytest

from perdure_contracts.calls import Tool
from perdure_contracts.entries import Abandon, Judged, Ruled, Start
from perdure_contracts.names import AgentId
from perdure_contracts.policy import RuleSet
from perdure_contracts.rules import Rule, Ruling, Verdict
from perdure_executor.calls.context import CallContext, Traffic
from perdure_executor.calls.gate import Gate
from perdure_executor.journal import Journal
from perdure_gate.policy import Policy
from perdure_replay.attempts import abandoned


@pytest.fixture
def journal():
    return Journal(None, AgentId.parse("shop/Clerk/c1"), "executor")


def begin(journal):
    return journal.state.calls[journal.add(Start(tool="refund", args="{}")).index]


def gate_of(journal, call, *rules):
    async def current_policy():
        policy = Policy()
        policy.apply(RuleSet.model_construct(rules=rules, revision=1))
        return policy

    caller = SimpleNamespace(journal=journal, node=SimpleNamespace(current_policy=current_policy))
    return Gate(CallContext(caller, call, False, Traffic()), Tool(name="refund"), "{}")


async def test_a_denial_stands_if_its_rule_goes_before_the_end_is_logged(journal):
    call = begin(journal)
    await gate_of(journal, call, Rule(id="a", when="true", action="ask")).admit(may_have_run=False)
    ruling = Ruling(approved=False, how="person", by="ada")
    journal.add(Ruled(start=call.start.index, hold=call.hold.id, ruling=ruling))

    refusal = await gate_of(journal, call).let_through(may_have_run=False)
    assert "ada denied it" in refusal.error.message


async def test_middleware_that_outlasts_its_call_adds_nothing_to_the_log(journal):
    call = begin(journal)
    gate = gate_of(journal, call, Rule(id="a", when="true", action="flag"))
    journal.add(Abandon(start=call.start.index))
    end = journal.add(abandoned(call.start.index))

    with pytest.raises(asyncio.CancelledError):
        await gate.readmit('{"amount": 1}', '{"amount": 1}', may_have_run=False)
    assert journal.length == end.index + 1


async def test_a_label_that_two_open_calls_have_earned_is_held_against_both(journal):
    calls = begin(journal), begin(journal)
    for call in calls:
        journal.add(Judged(start=call.start.index, verdict=Verdict(labels=("paid",))))

    rule = Rule(id="a", when="'paid' in session.labels", action="block")
    for call in calls:
        assert await gate_of(journal, call, rule).admit(may_have_run=False)


@pytest.mark.parametrize("rules", [(), (Rule(id="a", when="true", action="flag"),)])
async def test_each_change_by_middleware_is_logged_once_and_without_its_secret(
    journal, rules, monkeypatch
):
    gate, logged, add = gate_of(journal, begin(journal), *rules), [], journal.add
    await gate.admit(may_have_run=False)
    monkeypatch.setattr(journal, "add", lambda entry: logged.append(add(entry)))

    for args in ("{}", '{"key":"sesame"}', '{"key":"sesame"}', "{}", "{}"):
        await gate.readmit(args, args.replace("sesame", "handle"), may_have_run=False)
    assert [entry.args for entry in logged] == ['{"key":"handle"}', "{}"]
