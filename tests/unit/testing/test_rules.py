from datetime import timedelta
from textwrap import dedent

import httpx
import pytest

import perdure
from perdure.errors import DefinitionError, InvocationFailed, RequestError
from perdure.testing import NotCrashProof


@pytest.fixture
def shop_under(perdure_app, tmp_path):
    def shop_under(*rules):
        listed = "".join(f"  - {{id: r{n}, {dedent(rule)}}}\n" for n, rule in enumerate(rules, 1))
        (tmp_path / "rules.yaml").write_text(f"rules:\n{listed}")
        return perdure_app("shop", rules=tmp_path / "rules.yaml")

    return shop_under


def on(tool, action="ask", more=""):
    return f"when: 'tool.name == \"{tool}\"', action: {action}, {more}"


def use(tool, **args):
    return "Order/a", "use", {"tool": tool, "args": args}


async def outcome_of(app, key):
    try:
        return await app.result("Order/a", key)
    except InvocationFailed as failed:
        return str(failed)


async def test_a_held_call_runs_only_once_it_is_approved(shop_under):
    app, shipped = shop_under(on("ship", more="wait: 2d")), []
    app.fake("ship", lambda label: shipped.append(label) or "gone")
    key = await app.send(*use("ship", label="x"))

    (hold,) = app.holds()
    assert (hold.agent, hold.tool, hold.args) == ("Order/a", "ship", {"label": "x"})
    assert (hold.rules, hold.until) == (["r1"], app.now + timedelta(days=2))
    await app.skip(timedelta(days=1))
    assert shipped == []

    await app.approve(hold)
    assert (await app.result("Order/a", key), shipped, app.holds()) == ("gone", ["x"], [])
    with pytest.raises(RequestError, match="the first ruling stands"):
        await app.deny(hold)


@pytest.mark.parametrize(("on_timeout", "outcome"), [("block", "denied"), ("allow", "ok")])
async def test_a_hold_that_nobody_decides_runs_out(shop_under, on_timeout, outcome):
    app = shop_under(on("ship", more=f"wait: 2d, on_timeout: {on_timeout}"))
    deadline = app.now + timedelta(days=2)
    await outcome_of(app, await app.send(*use("ship", label="x")))
    assert (app.calls("ship")[0].outcome, app.now) == (outcome, deadline)


async def test_a_cancelled_call_is_no_longer_held(shop_under):
    app = shop_under(on("ship"))
    await app.send(*use("ship", label="x"))
    assert app.holds()
    await app.cancel("Order/a")
    assert (app.holds(), app.calls("ship")[0].outcome) == ([], "cancelled")


@pytest.mark.parametrize("approved", [True, False])
async def test_a_ruling_on_what_middleware_passes_on_survives_every_crash(shop_under, approved):
    async def scenario(app):
        key = await app.send("Order/a", "pay", {"cents": 900})
        (hold,) = app.holds()
        assert hold.args == {"cents": 500}
        await (app.approve(hold) if approved else app.deny(hold, "Too dear."))
        return await outcome_of(app, key), await app.invoke(*use("ship", label="x"))

    app = shop_under("when: 'has(args.cents) && args.cents == 500', action: ask")
    paid, _ = await app.crash_everywhere(scenario)
    assert paid == {"cents": 500} if approved else "test denied it. Too dear." in paid


async def test_a_crash_while_a_call_is_held_leaves_no_doubt_that_it_has_not_run(shop_under):
    async def scenario(app):
        key = await app.send(*use("wire"))
        await app.approve(*app.holds())
        outcomes.append(await outcome_of(app, key))

    outcomes = []
    await shop_under(on("wire")).crash_everywhere(scenario, compare=False)
    (unknown,) = [outcome for outcome in outcomes if outcome != "sent"]
    assert "may or may not" in unknown


async def test_the_agent_is_killed_while_it_is_held_and_after_the_ruling(shop_under):
    async def scenario(app):
        await app.send(*use("ship", label="x"))
        await app.deny(*app.holds())
        steps.extend(app._world.steps)

    steps = []
    await shop_under(on("ship")).crash_everywhere(scenario)
    assert "Order/a was killed while ship was held" in steps
    assert any(step.endswith("(ruling)") for step in steps)


async def test_an_approved_tool_that_ignores_its_key_is_found_out(shop_under):
    async def scenario(app):
        shipped = []
        app.fake("ship", lambda label: shipped.append(label) or "gone")
        await app.send(*use("ship", label="x"))
        await app.approve(*app.holds())
        return shipped

    with pytest.raises(NotCrashProof, match="after ship ran"):
        await shop_under(on("ship")).crash_everywhere(scenario)


async def test_verdicts_move_no_key_or_random_number_in_a_crash(shop_under):
    async def scenario(app):
        app.fake("ship", lambda label: perdure.idempotency_key())
        app.fake("stamp", lambda path, fail: None)
        return await app.invoke("Order/a", "fulfil")

    flags = (f"when: 'true', action: flag, stage: {stage}" for stage in ("call", "result"))
    assert len(await shop_under(*flags).crash_everywhere(scenario)) == 3


async def test_a_label_and_a_lockdown_bear_on_later_calls_of_that_agent(shop_under):
    app = shop_under(
        on("wire", "flag", "labels: [paid]"),
        "when: '\"paid\" in session.labels', action: lockdown, reason: Enough.",
    )
    await app.invoke(*use("wire"))
    for reason in ("Enough", "locked down"):
        with pytest.raises(InvocationFailed, match=reason):
            await app.invoke(*use("ship", label="x"))
    assert await app.invoke("Order/b", "pay", {"cents": 1}) == {"cents": 1}


async def test_results_are_redacted_or_withheld(shop_under):
    app = shop_under(on("unlock", "redact"), on("stamp", "block", "stage: result"))
    app.fake_secret("door", "open sesame, please")
    assert "sesame" not in await app.invoke(*use("unlock"))
    with pytest.raises(InvocationFailed, match="result is withheld"):
        await app.invoke(*use("stamp", path="ledger"))
    assert "/workspace/ledger" not in app.files("Order/a")


async def test_requests_and_calls_to_agents_are_held_too(shop_under):
    async def scenario(app):
        app.fake_http(lambda request: httpx.Response(200, json={"tea": 3}))
        await app.send("Buyer/a", "get", {"url": "https://prices.example/"})
        await app.send("Buyer/b", "delegate", {"card": ["tool(?component/ship) @ ?agent : * : *"]})
        holds = app.holds()
        for hold in holds:
            await app.approve(hold)
        return [(hold.tool, hold.args.get("url")) for hold in holds], app.calls("http")[0].outcome

    app = shop_under("when: 'client == \"Buyer\"', action: ask")
    held = [("http", "https://prices.example/"), ("Clerk.send_off", None)]
    assert await app.crash_everywhere(scenario) == (held, "ok")


def test_a_rule_file_that_is_wrong_or_missing_is_named(shop_under, perdure_app):
    with pytest.raises(DefinitionError, match=r'rules.yaml:2: .* Did you mean "tool"'):
        shop_under("when: 'tol.name == \"x\"', action: ask")
    with pytest.raises(DefinitionError, match=r"There is no .*absent\.yaml"):
        perdure_app("shop", rules="absent.yaml")
