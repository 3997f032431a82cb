import asyncio
import json
import time
from functools import partial

import pytest

from perdure_bus.buckets import Bucket
from perdure_contracts import limits, models_api
from perdure_contracts.base import now
from perdure_contracts.machines import Following
from perdure_contracts.streams import REPORTS
from perdure_guard import containing, holding
from perdure_guard.gate import Caller, Gate
from perdure_guard.survey.lookout import Lookout
from tests.e2e.machines.workspace import RULES
from tests.support import planted
from tests.support.proposals import store_a_proposal
from tests.support.transcripts import write_transcript
from tests.support.waiting import eventually
from tests.support.websites import as_json, run_site


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A loaded machine must not pass for a workspace that is down."""
    monkeypatch.setattr(holding, "_LEAST_SECONDS", 60)


def held(admin, machine):
    holds = admin.get("/v1/holds", params={"limit": 1000}).json()["holds"]
    return [hold for hold in holds if hold["credential"] == f"machine:{machine.name}"]


async def expected_until(nats, machine):
    """Nothing, before it waits for changes."""
    following = await Bucket.open(nats.jetstream(), REPORTS, Following)
    found = await following.get(f"following.{machine.name}")
    return found and found.after and found.until


async def test_new_rules_and_patterns_reach_a_machine(machine, admin, stack):
    rule = f"""  - {{id: named, when: 'machine.name == "{machine.name}"', action: block}}"""
    secret = planted.one("github_token").value
    try:
        await machine.govern("PATCH", "/v1/settings", json={"patterns": {"badge": r"EMP-\d+"}})
        await machine.govern("PUT", "/v1/rules", content=RULES + rule)
        await eventually(lambda: machine.refuses("ls"))
        await machine.judge(f"echo EMP-17 {secret}")
        await machine.seal()
    finally:
        await machine.govern("PUT", "/v1/rules", content=RULES)
        await machine.govern("PATCH", "/v1/settings", json={"patterns": {"badge": None}})
    kept = [each for each in machine.gate.workspace.newest(9) if each["kind"] == "call"][-1]
    cleaned = stack.cli("redact", "--pattern", r"badge=EMP-\d+", input=f"echo EMP-17 {secret}")
    assert kept["call"]["args"]["command"] == cleaned.stdout
    assert secret not in cleaned.stdout


async def test_applying_rules_waits_for_connected_guards_and_names_one_that_is_late(
    machine, admin, nats, monkeypatch
):
    copy, may_take = machine.gate.workspace.copy, asyncio.Event()
    take, revision = copy.take, admin.get("/v1/rules").json()["revision"]

    async def slowly(changes):
        if changes:
            await may_take.wait()
        await take(changes)

    async def apply(rules):
        return await machine.govern("PUT", "/v1/rules", content=rules)

    await eventually(partial(expected_until, nats, machine))
    monkeypatch.setattr(copy, "take", slowly)
    try:
        late = await apply(RULES + "  - {id: more, when: 'false', action: flag}")
        assert (machine.name in late["warning"], copy.policy.revision) == (True, revision)
    finally:
        may_take.set()
        await eventually(lambda: copy.policy.revision > revision)
        applied = await apply(RULES)
    if machine.name not in (applied["warning"] or ""):  # Only a very busy machine is late here.
        assert (await Gate(machine.home).workspace.policy()).revision == applied["revision"]


async def test_accepting_a_proposal_waits_for_connected_guards(machine, stack, nats, monkeypatch):
    copy, take = machine.gate.workspace.copy, machine.gate.workspace.copy.take

    async def slowly(changes):
        await asyncio.sleep(1 if changes else 0)
        await take(changes)

    proposal = store_a_proposal(stack, "pending")
    await eventually(partial(expected_until, nats, machine))
    monkeypatch.setattr(copy, "take", slowly)
    began = time.monotonic()
    try:
        accepted = await machine.govern("POST", f"/v1/proposals/{proposal}/accept")
        gave_up = time.monotonic() - began >= limits.FOLLOWER_SECONDS  # On a very busy machine.
        assert gave_up or copy.policy.revision == accepted["revision"]
    finally:
        monkeypatch.undo()
        await machine.govern("PUT", "/v1/rules", content=RULES)


async def test_a_guard_that_has_hung_up_is_not_waited_for(enrol, admin, nats):
    async with (await enrol()).running() as machine:
        expected = await eventually(partial(expected_until, nats, machine))

    async def is_given_up():
        return await expected_until(nats, machine) < expected

    await eventually(is_given_up)
    order = {"scope": "machine", "name": machine.name, "measure": "quarantine"}
    assert machine.name not in (admin.post("/v1/containment", json=order).json()["warning"] or "")


async def test_the_reviewer_agent_decides_a_hooks_call_while_it_waits(machine):
    def judge(visit):
        decision = "approve" if "left-pad" in visit.json()["messages"][-1]["content"] else "deny"
        text = json.dumps({"decision": decision, "reason": "It is known by its name."})
        return as_json({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})

    async def hook(command):
        call, caller = machine.call(command), Caller("hook", retries=True)
        return await machine.gate.judge(call, patience=150, caller=caller)

    async with run_site(judge) as model:
        reviewer = {"api": "openai", "url": model.url, "model": "judge"}
        patch = partial(machine.govern, "PATCH", "/v1/settings")
        await patch(json={"reviewer": reviewer})
        try:
            approved, denied = await asyncio.gather(hook("fetch left-pad"), hook("fetch other"))
        finally:
            await patch(json={"reviewer": None})
    assert (approved.outcome, denied.outcome) == ("allow", "refuse")
    assert "the reviewer agent denied it. It is known by its name." in denied.reason


@pytest.mark.parametrize(("scope", "measure"), [("machine", "quarantine"), ("session", "restrict")])
async def test_containment_holds_at_the_guard_until_an_admin_lifts_it(
    machine, admin, scope, measure
):
    target = {"scope": scope, "name": machine.name + ":codex:s" * (scope == "session")}
    await machine.govern("POST", "/v1/containment", json=target | {"measure": measure})
    await eventually(lambda: machine.refuses("ls"))
    assert "perdure contain lift" in (await machine.judge("ls")).reason
    assert await machine.allows("ls", session="other") == (scope == "session")
    assert machine.view()["contained"] == [measure] * (scope == "machine")
    await machine.govern("POST", "/v1/containment/lift", json=target)
    await eventually(lambda: machine.allows("ls"))


async def test_a_rules_lockdown_holds_offline_and_is_an_admins_to_lift(machine, admin, line):
    target = {"scope": "session", "name": f"{machine.name}:codex:s"}
    line.set("cut")
    assert "perdure contain lift" in (await machine.judge("tripwire")).reason
    assert await machine.refuses("ls")
    with pytest.raises(Exception, match="An admin can lift"):
        await asyncio.to_thread(containing.lift, machine.home, target["name"])

    # It is stored and lifted before the guard hears so, and is then sent again.
    line.set("deaf")
    await eventually(lambda: target["name"] in admin.get("/v1/containment").text)
    lifted = (await machine.govern("POST", "/v1/containment/lift", json=target))["containment"]
    assert [each["measure"] for each in lifted] == ["lockdown"]
    assert await machine.refuses("ls")
    line.set("whole")
    await eventually(lambda: machine.allows("ls"))

    await machine.judge("tripwire")
    await eventually(lambda: not list(machine.gate.sessions.containment()))
    assert await machine.refuses("ls")
    assert target["name"] in admin.get("/v1/containment").text


async def test_a_teams_approval_lets_one_retry_through(machine, admin):
    reason = (await machine.judge("deploy é\ud800")).reason
    assert await machine.refuses("deploy é\ud800")
    [hold] = held(admin, machine)
    assert f"perdure holds approve {hold['id']}" in reason
    admin.post(f"/v1/holds/{hold['id']}/approve").raise_for_status()
    assert await machine.refuses("deploy other")
    assert await machine.allows("deploy é\ud800")
    assert await machine.refuses("deploy é\ud800")
    assert [event.ruling.by for event in await machine.recorded("decision")] == ["admin"]

    async def tells_which_ran():
        actions = [event.action for event in await machine.recorded("call")]
        return actions == ["held", "held", "held", "approved", "held"]

    await eventually(tells_which_ran)


async def test_a_call_that_waits_hears_its_denial_and_is_withdrawn_if_cancelled(machine, admin):
    waiting = asyncio.create_task(machine.gate.judge(machine.call("deploy"), patience=60))
    [hold] = await eventually(lambda: held(admin, machine))
    admin.post(f"/v1/holds/{hold['id']}/deny", json={"note": "Not today."}).raise_for_status()
    assert "admin denied it. Not today." in (await waiting).reason

    waiting = asyncio.create_task(machine.gate.judge(machine.call("deploy 2"), patience=60))

    async def is_waiting():
        return "deploy 2" in await machine.commands()

    await eventually(is_waiting)
    waiting.cancel()
    await asyncio.wait([waiting])
    await eventually(lambda: not held(admin, machine))


async def test_an_ask_of_the_user_is_not_passed_to_the_team(machine, admin):
    assert "The user cannot be asked" in (await machine.judge("mine")).reason
    assert held(admin, machine) == []


async def test_a_result_is_scored_through_the_gateway_without_its_secrets(
    machine, admin, nats, line
):
    secret, asked = planted.one("github_token").value, []

    async def score(message):
        asked.append(json.loads(message.data)["text"])
        await message.respond(b'{"score": 0.99, "coverage": 1}')

    async def fate():
        ticket = (await machine.judge("cat page")).ticket
        return (await machine.gate.screen(machine.call("cat page"), ticket, secret)).outcome

    async def is_withheld():
        return await fate() == "withheld"

    await nats.subscribe(models_api.SCORE.subject, cb=score)
    await machine.govern("PATCH", "/v1/settings", json={"injection_score": True})
    try:
        await eventually(is_withheld)
        line.set("cut")
        assert await fate() == "kept"
    finally:
        await machine.govern("PATCH", "/v1/settings", json={"injection_score": False})
    assert asked[0].startswith("[REDACTED:github_token:")


async def test_a_quiet_machine_is_marked_and_cleared_in_the_workspace(
    machine, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "QUIET_SLACK_SECONDS", 0)
    lookout = Lookout(machine.gate)

    def quiet():
        return [each["client"] for each in (machine.view()["report"] or {}).get("quiet", ())]

    async def alerts():
        return [event.action for event in await machine.recorded("alert")]

    write_transcript(tmp_path, "codex", "s", now())
    await lookout.look()
    await eventually(lambda: quiet() == ["codex"])
    await machine.judge("ls")
    await machine.seal()
    await lookout.look()
    await eventually(lambda: quiet() == [])

    async def has_both():
        return await alerts() == ["enforcement-quiet", "enforcement-heard"]

    await eventually(has_both)
