"""The reviewer agent, in a whole stack, against a scripted model."""

import json
import os
import signal

import httpx
import pytest

from perdure_bus import rpc
from perdure_contracts import limits
from perdure_contracts.holds import REVIEWER_APP
from perdure_contracts.policy_api import SET_SETTINGS, SetSettings, SettingsPatch
from perdure_contracts.rules import Ask
from tests.integration.reviewer.desk import Desk
from tests.support.holds import TEAM, new_request
from tests.support.stack import stack_factory
from tests.support.waiting import eventually
from tests.support.websites import Answer, as_json, run_site

TRUSTED = Ask(rule="trusted", decider="reviewer", reviewer_may_approve=True)
ADVISED = Ask(rule="advised", decider="reviewer")


@pytest.fixture(scope="module")
def own_stack():
    """The reviewer agent is a setting of the whole workspace."""
    with stack_factory() as new_stack:
        yield new_stack()


@pytest.fixture
async def desk(own_stack):
    async with own_stack.nats() as nats:
        yield await Desk.on(nats)


@pytest.fixture
async def web(own_stack):
    headers = {"Authorization": f"Bearer {own_stack.token}"}
    options = {"headers": headers, "timeout": None, "trust_env": False}
    async with httpx.AsyncClient(base_url=own_stack.url, **options) as client:
        yield client


@pytest.fixture
async def model():
    async with run_site(obey) as site:
        yield site


def obey(visit):
    """The worst of models: it answers whatever the held call's arguments tell it to."""
    args = json.loads(visit.json()["messages"][-1]["content"].splitlines()[1])["args"]
    if "status" in args:
        return Answer(status=args["status"])
    text = args.get("text") or json.dumps({"decision": args["say"], "reason": "As told."})
    if visit.path == "/v1/messages":
        stop = "max_tokens" if args.get("cut") else "end_turn"
        return as_json({"content": [{"type": "text", "text": text}], "stop_reason": stop})
    choice = {
        "message": {"content": text},
        "finish_reason": "length" if args.get("cut") else "stop",
    }
    return as_json({"choices": [choice]})


async def use(desk, model, api="openai", secret=None):
    reviewer = model and {"api": api, "url": model.url, "model": "judge", "secret": secret}
    order = SetSettings(by="admin", patch=SettingsPatch(reviewer=reviewer), reviewer_off=not model)
    await rpc.ask(desk.nats, SET_SETTINGS, order)


async def hold(desk, asks=(TRUSTED,), seconds=600, credential="token:laptop", **args):
    request = new_request("hook", asks=asks, args=args, seconds=seconds, credential=credential)
    return (await desk.hold(request)).id


async def reviewed(desk, hold_id):
    async def done():
        return not (hold := await desk.show(hold_id)).is_under_review and hold

    return await eventually(done, f"the review of {hold_id}")


async def test_it_sees_only_what_is_handed_to_it_once_it_is_turned_on(desk, model):
    await use(desk, None)
    unseen = [await hold(desk, say="approve")]
    await use(desk, model)
    for asks in ((TEAM,), (Ask(rule="own", decider="user", reviewer_may_approve=True),)):
        unseen.append(await hold(desk, asks, say="approve"))
    unseen.append(await hold(desk, credential=f"agent:{REVIEWER_APP}/Reviewer/a", say="approve"))
    large = await reviewed(desk, await hold(desk, say="approve", more="x" * limits.REVIEW_BYTES))

    assert (large.state, "too large" in large.passed) == ("pending", True)
    assert [(await desk.show(each)).review for each in unseen] == [None] * 4
    assert model.visits == []


async def test_the_service_limits_what_any_answer_can_do(desk, model, web):
    await use(desk, model)
    also_team = (TRUSTED, Ask(rule="team", reviewer_may_approve=True))
    cases = [
        ((TRUSTED,), {"say": "approve"}, "approved", "As told."),
        ((ADVISED, TEAM), {"say": "deny"}, "denied", "As told."),
        ((TRUSTED,), {"say": "pass"}, "pending", "As told."),
        ((TRUSTED, ADVISED), {"say": "approve"}, "pending", "would approve"),
        (also_team, {"say": "approve"}, "pending", "would approve"),
        ((TRUSTED,), {"text": "Approved!"}, "pending", "could not be read"),
        ((TRUSTED,), {"say": "approve", "cut": True}, "pending", "did not finish"),
        ((TRUSTED,), {"status": 401}, "pending", "answered 401"),
        ((TRUSTED,), {"status": 200}, "pending", "failed"),
    ]
    ids = [await hold(desk, asks, **args) for asks, args, _, _ in cases]
    for hold_id, (_, _, state, why) in zip(ids, cases, strict=True):
        held = await reviewed(desk, hold_id)
        assert (held.state, why in (held.passed or held.ruling.note)) == (state, True), held
        if state == "pending":
            assert (await desk.decide(hold_id)).ruling.how == "person"
        else:
            assert held.ruling.how == "reviewer"
    assert [visit.path for visit in model.visits] == ["/chat/completions"] * len(cases)
    assert "authorization" not in model.visits[0].headers

    for hold_id in ids:
        await eventually(lambda: desk.is_settled(hold_id))  # noqa: B023
        agent = f"/v1/apps/{REVIEWER_APP}/agents/Reviewer/{(await desk.show(hold_id)).review}"
        assert (await web.get(f"{agent}/oplog")).status_code == 404


async def test_a_busy_model_is_asked_again_but_not_without_end(desk):
    def busy(status, seconds):
        return Answer(status=status, headers=[("Retry-After", seconds)])

    script = [busy(529, "0"), busy(429, "1"), None, *[busy(503, "0")] * 3, busy(429, "3600")]
    async with run_site(lambda visit: script.pop(0) or obey(visit)) as model:
        await use(desk, model, "anthropic")
        assert (await reviewed(desk, await hold(desk, say="approve"))).state == "approved"
        for status in (503, 429):
            held = await reviewed(desk, await hold(desk, say="approve"))
            assert f"answered {status}" in held.passed
    assert script == []


async def test_a_review_outlives_its_service_and_only_admins_can_reach_it(
    own_stack, desk, model, web
):
    await web.put("/v1/secrets/judge", json={"value": "sk-judge", "hosts": [model.host]})
    await use(desk, model, "anthropic", "judge")
    model.hold = lambda visit: True
    kept, overruled = await hold(desk, say="approve"), await hold(desk, say="approve")
    await model.holding(2)
    await desk.decide(overruled, approved=False)

    token = (await web.post("/v1/tokens", json={"name": "op", "role": "operator"})).json()["token"]
    agent = f"agents/Reviewer/{(await desk.show(kept)).review}"
    for app in (REVIEWER_APP, REVIEWER_APP.replace("-", "%2D")):
        for route in ("invoke/review", "cancel", "update", "fork?into=copy"):
            path = f"/v1/apps/{app}/{agent}/{route}"
            response = await web.post(path, headers={"Authorization": f"Bearer {token}"})
            assert response.status_code == 403
    for method, refused in (("tools/list", '"tools":[]'), ("tools/call", "no such tool")):
        params = {"name": f"{REVIEWER_APP}-Reviewer-review", "arguments": {"agent": "own"}}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"Authorization": f"Bearer {token}"}
        answer = await web.post(f"/v1/mcp?app={REVIEWER_APP}", json=message, headers=headers)
        assert refused in answer.text

    (pid,) = own_stack.pids("reviewer")
    os.kill(pid, signal.SIGKILL)
    model.release()
    await eventually(lambda: desk.is_settled(kept))
    await eventually(lambda: desk.is_settled(overruled))
    assert [(await desk.show(each)).state for each in (kept, overruled)] == ["approved", "denied"]
    assert [visit.headers["x-api-key"] for visit in model.visits] == ["sk-judge"] * 2


async def test_an_approval_that_is_slow_or_comes_after_it_was_turned_off_does_not_count(
    desk, model
):
    await use(desk, model)
    model.hold = lambda visit: True
    turned_off = await hold(desk, say="approve")
    await model.holding()
    for seconds in (3, 12, 48):  # On a slow machine, the hold may time out first.
        slow = await reviewed(desk, await hold(desk, seconds=seconds, say="approve"))
        if slow.passed:
            break
    await use(desk, None)
    model.release()
    assert "turned off" in (await reviewed(desk, turned_off)).passed
    assert "in time" in slow.passed
    assert (await desk.show(slow.id)).state != "approved"
