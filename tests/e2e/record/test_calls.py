"""What real executors and people do, as the record tells it."""

import os
import signal

import pytest

from perdure._holds import Holds
from perdure._policy import Policy
from perdure_bus.messages import Messages
from perdure_contracts.base import now
from perdure_contracts.http import rfc3339
from perdure_contracts.secrets import StoredSecret
from perdure_contracts.tokens import Role
from perdure_gate.rules import Rulebook, read_rules
from tests.e2e.gate.governing import RULES
from tests.e2e.record.reading import events, judged
from tests.support.apps import Remote, unique
from tests.support.waiting import eventually

ERRANDS = """
for call in (
    lambda: bash("ls"),
    lambda: bash("git push --force"),
    lambda: report(port, "allowed"),
    lambda: recite("hush"),
    lambda: report(port, "refused, since it knows"),
):
    try:
        await call()
    except perdure.Denied:
        pass
"""


@pytest.mark.parametrize("agent_type", ["Citizen", "Visitor"])
async def test_each_recorded_call_gets_its_recorded_verdict_again(remote, outside, agent_type):
    agent = remote.agent(f"town/{agent_type}")
    await agent.run(ERRANDS, outside.port)
    found = await events(remote, agent=agent.id)
    assert [(e.call.tool.name, e.outcome) for e in found if e.kind == "result"] == [
        ("bash", "ok"),
        ("bash", "denied"),
        ("report", "ok"),
        ("recite", "ok"),
        ("report", "denied"),
    ]
    assert len({event.call_id for event in found if event.kind == "call"}) == 5
    pairs = list(judged(found))
    assert [event.verdict.action for _, event in pairs] == [
        *("allow", "allow", "block", "allow", "allow", "allow", "flag", "block")
    ]
    revision = (await Policy(remote).rules())["revision"]
    book = Rulebook(read_rules(RULES.encode(), "rules.yaml"), revision)
    assert [book.judge(call) for call, _ in pairs] == [event.verdict for _, event in pairs]


async def test_a_hold_is_recorded_with_what_middleware_made_of_the_call(remote, outside):
    agent = remote.agent("town/Citizen")
    key = await agent.begin("return await pay_more(port, 'more', 90)", outside.port)
    (logged,) = await agent.logged("hold")
    await eventually(lambda: events(remote, hold=logged["id"], kind="hold"))
    await Holds(remote).decide(logged["id"], "approve", "It is due.")
    await agent.result(key)
    (asked, *_) = await events(remote, agent=agent.id, verdict="ask")
    assert (asked.action, asked.call.args["amount"]) == ("rewritten", 900)
    (held,) = await events(remote, hold=logged["id"], kind="hold")
    (decision,) = await events(remote, hold=logged["id"], kind="decision")
    assert held.call.args["amount"] == 900
    assert (decision.action, decision.by, decision.ruling.note) == (
        "approved",
        "admin",
        "It is due.",
    )


@pytest.mark.parametrize("agent_type", ["Citizen", "Visitor"])
async def test_the_record_has_what_the_tool_received_also_when_no_rule_matched(
    remote, outside, agent_type
):
    since, agent = rfc3339(now()), remote.agent(f"town/{agent_type}")
    assert await agent.run("return await pay_more(port, 'little', 8)", outside.port) == 80
    found = await events(remote, agent=agent.id)
    assert [(e.action, e.call.args["amount"]) for e in found if e.call and e.call.args] == [
        ("", 8),
        ("rewritten", 80),
    ]
    draft = b"rules: [{id: a, stage: result, when: args.amount == 80, action: redact}]"
    pages = [page async for page in Policy(remote).backtest(draft, since=since)]
    assert (pages[-1]["summary"]["changed"], pages[-1]["summary"]["uncertain"]) == (1, 0)


async def test_no_change_is_missed_while_the_service_is_away(watched, remote):
    name, boss = unique(), unique()
    token = (await remote.create_token(boss, Role.ADMIN))["token"]
    (pid,) = watched.pids("record")
    os.kill(pid, signal.SIGSTOP)
    try:
        async with Remote(watched.url, token) as api:
            for _ in range(2):
                await api.create_token(name, Role.VIEWER)
                await api.revoke_token(name)
                await api.set_secret(name, unique("value"))
            await api.delete_secret(name)
            for number in range(2):
                code = (
                    f"import perdure\n@perdure.agent\nclass A{number}:\n async def run(self): ..."
                )
                await api.deploy_code(code, app=name)
            request = api.connection.request
            target = b'{"scope":"machine","name":"%s"' % name.encode()
            await request("POST", "/v1/containment", body=target + b',"measure":"quarantine"}')
            await request("POST", "/v1/containment/lift", body=target + b"}")
            for wait in (b"31", b"30"):
                await request("PATCH", "/v1/settings", body=b'{"wait":%s}' % wait)
            await Policy(api).apply(b"rules: []")
    finally:
        await watched.restart("record")
    done = {}
    for event in await events(remote, text=boss):
        if event.by == boss:
            done.setdefault(event.kind, []).append(event.action)
    done["deployment"].sort()
    assert done == {
        "token": ["created", "revoked"] * 2,
        "secret": ["set", "set", "deleted"],
        "deployment": ["activated", "activated", "stored", "stored"],
        "containment": ["imposed", "lifted"],
        "settings": ["changed"] * 2,
        "rules": ["applied"],
    }

    async def only_its_deletion_is_left():
        kept = [m.body async for m in Messages(nats).each("KV_secrets") if name.encode() in m.body]
        return [StoredSecret.model_validate_json(body).sealed for body in kept] == [None]

    async with watched.nats() as nats:
        await eventually(only_its_deletion_is_left)
