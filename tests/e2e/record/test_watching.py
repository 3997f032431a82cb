"""Backtests, exports and investigators, on what real agents did."""

import asyncio
import csv
import io
import json

import pytest

from perdure._holds import Holds
from perdure._policy import Policy
from perdure.errors import RequestError
from perdure_bus.storage import Storage
from perdure_contracts.base import now
from perdure_contracts.http import rfc3339
from perdure_reviewer.alerts import Bookmark
from perdure_reviewer.watch import Watch
from tests.e2e.gate.governing import RULES
from tests.e2e.record.reading import events
from tests.e2e.record.test_calls import ERRANDS
from tests.integration.oplog.otlp_collector import attributes, run_collector
from tests.support.apps import unique
from tests.support.holds import held
from tests.support.waiting import eventually
from tests.support.websites import as_json, run_site


async def test_a_backtest_changes_nothing_for_the_rules_in_force_and_just_what_a_draft_would(
    watched, remote, outside, tmp_path
):
    since, agent = rfc3339(now()), remote.agent("town/Citizen")
    await agent.run(ERRANDS, outside.port)
    key = await agent.begin("return await pay_more(port, 'more', 90)", outside.port)
    await Holds(remote).decide(await held(agent), "approve", "")
    await agent.result(key)
    await events(remote, agent=agent.id)

    pages = [page async for page in Policy(remote).backtest(RULES.encode(), since=since)]
    summary = pages[-1]["summary"]
    assert (summary["calls"], summary["changed"], summary["uncertain"]) == (6, 0, 0)
    assert pages[0]["read"] == 0 < pages[-1]["read"] == pages[-1]["entries"]
    assert {rule: calls for rule, calls in summary["matches"].items() if calls} == {
        "no-force-push": 1,
        "would-be-strict": 2,
        "read-a-secret": 1,
        "no-telling": 1,
        "big-payments": 1,
    }
    assert await remote.get(f"/v1/backtests/{pages[-2]['cursor']}") == pages[-1]

    (draft := tmp_path / "draft.yaml").write_text(RULES.replace('"hush"', '"never"'))
    printed = watched.cli("rules", "backtest", draft, "--since", since, "--json").stdout
    *changes, _ = map(json.loads, printed.splitlines())
    assert [
        (c["tool"]["name"], c["recorded"]["action"], c["draft"]["action"]) for c in changes
    ] == [
        ("recite", "flag", "allow"),
        ("report", "block", "allow"),
    ]
    with pytest.raises(RequestError, match="no variable"):
        await anext(Policy(remote).backtest(b"rules: [{id: a, when: tol, action: flag}]"))


async def test_exports_hold_the_entries_that_a_search_finds(watched, remote, record):
    agent = remote.agent("town/Citizen")
    await agent.run("await recite('=1+1'); await bash('ls')")
    await events(remote, agent=agent.id)
    indexes = [each["index"] async for each in record.search(agent=agent.id, kind="result")][::-1]
    export = ("record", "export", "--agent", agent.id, "--kind", "result")
    rows = [*csv.DictReader(io.StringIO(watched.cli(*export, "-", "--csv").stdout[1:]))]
    assert ([int(row["index"]) for row in rows], rows[0]["result"]) == (indexes, "'=1+1")

    with run_collector() as collector:
        collector.status = 503
        sending = asyncio.create_task(
            asyncio.to_thread(watched.cli, *export, "--otlp", collector.url)
        )
        await eventually(lambda: collector.requests)
        collector.status = 200
        await sending
    assert [attributes(each)["perdure.index"] for each in collector.logs()] == indexes
    assert json.loads(collector.logs()[0].body.string_value)["call"]["result"]["text"] == "=1+1"


async def test_a_lockdown_is_announced_through_failures_and_a_kill(watched, remote, receiver):
    agent = remote.agent("town/Citizen")

    def announced():
        return [(h["webhook-id"], b) for _, h, b in receiver.requests if agent.id.encode() in b]

    receiver.status = 503
    try:
        await agent.run("try: await bash('perdure down')\nexcept perdure.Denied: pass")
        await eventually(announced)
        await watched.restart("reviewer")
    finally:
        receiver.status = 204
    (index,) = {json.loads(body)["data"]["index"] for _, body in announced()}
    async with watched.nats() as nats:
        watch = Watch(await Storage.open(nats))

        async def is_sent():
            return (await watch.read("sent.alert", Bookmark))[0].after >= index

        await eventually(is_sent)
    ((_, body),) = set(announced())
    data = json.loads(body)["data"]
    assert (data["action"], data["by"], data["session"]) == ("lockdown", "rule:tampering", agent.id)


async def test_a_held_call_that_goes_on_unanswered_is_an_alert(remote, outside):
    agent = remote.agent("town/Citizen")
    # On a slow machine a hold may reach its service after its deadline, and is then denied.
    script = "try: await pay(port, 'late', 1, 'LENIENT'); return True\nexcept perdure.Denied: pass"
    await eventually(lambda: agent.run(script, outside.port))
    found = await events(remote, agent=agent.id)
    allowed = [each.hold for each in found if each.kind == "decision" and each.ruling.approved]
    assert [(each.action, each.hold) for each in found if each.kind == "alert"] == [
        ("allowed-by-timeout", *allowed)
    ]


async def test_an_investigator_flags_and_proposes_and_only_a_person_acts(watched, remote, record):
    policy, word, agent = Policy(remote), unique(), remote.agent("town/Citizen")
    rule = {"id": word, "when": f'has(args.text) && args.text == "{word}"', "action": "block"}

    def shown(visit):
        return json.loads(visit.json()["messages"][-1]["content"].splitlines()[1])

    def accuse(visit):
        evidence = [each["index"] for each in shown(visit) if word in each.get("args", "")]
        flags = [{"text": "Odd.", "evidence": [0, *evidence]}] if evidence else []
        answer = json.dumps({"flags": flags, "rule": rule, "lockdown": agent.id})
        return as_json({"choices": [{"message": {"content": answer}, "finish_reason": "stop"}]})

    async def pending():
        return [each async for each in policy.proposals("pending")]

    async def is_deleted():
        return [
            e
            for e in await events(remote, kind="agent", text="Investigator")
            if e.action == "deleted"
        ]

    async with run_site(accuse) as model:
        await remote.agent("town/Citizen").run("await recite('while they are off')")
        reviewer = {"api": "openai", "url": model.url, "model": "sleuth"}
        await policy.set_settings(reviewer=reviewer, investigators=True)
        try:
            revision, model.hold = (await policy.rules())["revision"], lambda visit: True
            await agent.run(f"await recite('{word}')")
            await model.holding()
            await watched.restart("reviewer")
            model.release()
            (proposal,) = await eventually(pending)
            await eventually(is_deleted)
        finally:
            await policy.set_settings(reviewer=None, investigators=False)
    seen = [each for visit in model.visits for each in shown(visit)]
    assert len({each["index"] for each in seen}) == len(seen)
    assert not any("result" in each or "are off" in each.get("args", "") for each in seen)
    (call,) = [each["index"] async for each in record.search(agent=agent.id, kind="call")]
    (flag,) = await events(remote, agent=agent.id, kind="flag")
    assert flag.about == (call,)
    assert [change["index"] for change in proposal["backtest"]["changes"]] == [call]
    assert (await policy.rules())["revision"] == revision

    assert "allow -> block" in watched.cli("proposals", "show", proposal["id"]).stdout
    for _ in range(2):
        assert (await policy.decide(proposal["id"], "accept"))["revision"] == revision + 1
    rules = await policy.rules()
    assert (rules["by"], rules["rules"][-1]["id"], await pending()) == ("admin", word, [])
    with pytest.raises(RequestError, match="was accepted by admin"):
        await policy.decide(proposal["id"], "dismiss")
