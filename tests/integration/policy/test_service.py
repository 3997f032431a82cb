"""The service's handlers, on real streams. Each `Notary` is a replica."""

import asyncio

import pytest

from perdure_bus.service import CannotStart
from perdure_contracts import limits
from perdure_contracts.endpoints import Nothing
from perdure_contracts.oplog_api import PageRequest
from perdure_contracts.policy import RULES_SUBJECT
from perdure_contracts.policy_api import (
    ApplyRules,
    Impose,
    Lift,
    RuleFile,
    SetSettings,
    WhichRules,
)
from perdure_contracts.problems import Code, Refusal
from perdure_policy.containment import Containments
from perdure_policy.notary import Notary
from perdure_policy.rules import Rules
from perdure_policy.workspace import Workspace
from tests.integration.policy.signers import OTHER, SIGNER
from tests.support.policies import AGENT, call, lockdown, rule_set

MODEL = {"api": "openai", "url": "http://model.invalid/v1", "model": "small"}


@pytest.fixture(autouse=True)
def _followers_always_ask(monkeypatch):
    monkeypatch.setattr(limits, "POLICY_FRESH_SECONDS", 0.001)


def rules(name, when="true", more="", **fields):
    text = f"rules:\n- id: {name}\n  when: '{when}'\n  action: block\n  {more}\n"
    return ApplyRules(file=RuleFile(name="r.yaml", text=text), by="ada", **fields)


def patch(**fields):
    return SetSettings(by="ada", patch=fields)


def impose(measure, scope="agent", name=AGENT, by="ada"):
    return Impose(by=by, order={"measure": measure, "scope": scope, "name": name})


async def pages(handler, field, limit):
    found, cursor = [], ""
    while cursor is not None:
        page = await handler(PageRequest(cursor=cursor, limit=limit))
        assert len(getattr(page, field)) <= limit
        found, cursor = [*found, *getattr(page, field)], page.cursor
    return found


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (rules("typo", when="tol.name == 1"), r'(?s)r\.yaml:3.*"typo".*Column 1.*"tool"'),
        (rules("wide", more="examples: {no_match: [ls]}"), '"wide".* should not match "ls"'),
    ],
)
async def test_bad_rules_are_refused_and_the_set_in_force_stays(notary, follower, bad, fault):
    await Rules(notary).apply(rules("good"))
    with pytest.raises(Refusal, match=fault):
        await Rules(notary).apply(bad)
    verdict = (await follower.current()).judge(call())
    assert (verdict.revision, verdict.rules) == (1, ("good",))


async def test_rules_that_are_too_large_to_follow_are_refused(notary, monkeypatch):
    monkeypatch.setattr(limits, "POLICY_CHANGE_BYTES", 1000)
    with pytest.raises(Refusal, match="the limit is 1,000"):
        await Rules(notary).apply(rules("long", more=f"reason: {'x' * 1000}"))


async def test_replicas_that_race_give_each_revision_one_number(storage, notary, follower):
    names = [f"r{number}" for number in range(7)]
    applied = await asyncio.gather(
        *(Rules(Notary(storage, SIGNER)).apply(rules(name)) for name in names),
        *(follower.lock_down(lockdown(name)) for name in names),
        storage.jetstream.publish(RULES_SUBJECT, b"junk"),
    )
    history = await pages(Rules(notary).history, "revisions", 3)
    assert [each.revision for each in history] == [7, 6, 5, 4, 3, 2, 1]
    for name, outcome in zip(names, applied, strict=False):
        shown = await Rules(notary).show(WhichRules(revision=outcome.revision))
        assert [rule.id for rule in shown.rules] == outcome.added == [name]


async def test_of_admins_who_expect_one_revision_one_wins_and_may_ask_again(storage, notary):
    orders = [rules(name, expect=0) for name in "abc"]
    attempts = (Rules(Notary(storage, SIGNER)).apply(order) for order in orders)
    outcomes = await asyncio.gather(*attempts, return_exceptions=True)
    codes = [getattr(outcome, "code", None) for outcome in outcomes]
    assert sorted(codes, key=bool) == [None, Code.CONFLICT, Code.CONFLICT]
    again = await Rules(notary).apply(orders[codes.index(None)])
    assert (again.revision, again.added) == (1, [])


async def test_a_revision_that_does_not_compile_keeps_its_number(notary):
    await Rules(notary).apply(rules("a"))
    await notary.amend(lambda _, store: store(rule_set(2, when="tol.name")))
    assert (await Rules(notary).apply(rules("b", expect=1))).revision == 3


async def test_the_first_change_binds_the_policy_to_its_key(storage, notary):
    await Notary(storage, OTHER).claim()
    await Workspace(notary).set(patch(wait=1))
    with pytest.raises(CannotStart, match=SIGNER.public_key):
        await Notary(storage, OTHER).claim()
    with pytest.raises(Refusal, match=SIGNER.public_key):
        await Workspace(Notary(storage, OTHER)).set(patch(wait=2))


async def test_settings_that_are_set_at_once_are_all_kept(storage, notary):
    patches = (patch(wait="2d"), patch(on_timeout="allow"), patch(reviewer=MODEL))
    await asyncio.gather(*(Workspace(Notary(storage, SIGNER)).set(each) for each in patches))
    shown = await Workspace(notary).show(Nothing())
    assert (shown.wait, shown.on_timeout, shown.reviewer.model) == (172_800, "allow", "small")


async def test_bad_settings_are_refused_with_the_fix(notary):
    for fields, fault in (
        ({"wait": "30"}, "not a duration"),
        ({"wait": 0}, "longer than 0s"),
        ({"wait": "366d"}, "at most 365d"),
        ({"safe": ["kind:reed"]}, 'Did you mean "kind:read"'),
        ({"jail": {"hosts": ["https://a.example"]}}, "A URL is not a host"),
        ({"safe": [" look"]}, "cannot name a tool"),
        ({"reviewer": MODEL | {"url": "models.example"}}, "must be http"),
        ({"reviewer": MODEL | {"url": "https://me:key@models.example"}}, "perdure secret set"),
        ({"reviewer": MODEL | {"model": ""}}, "needs a model"),
        ({"reviewer": MODEL | {"secret": "a b"}}, "cannot name a secret"),
    ):
        with pytest.raises(Refusal, match=fault):
            await Workspace(notary).set(patch(on_timeout="allow", **fields))
    assert (await Workspace(notary).show(Nothing())).on_timeout == "block"


async def test_lifting_an_agent_also_lifts_a_rules_lockdown(notary, follower):
    containments = Containments(notary)
    await follower.lock_down(lockdown())
    await containments.impose(impose("restrict"))
    assert (await containments.impose(impose("restrict", by="bob"))).by == "ada"
    standing = await pages(containments.in_force, "containment", 1)
    assert [(each.measure, each.by) for each in standing] == [
        ("restrict", "ada"),
        ("lockdown", "rule:tripwire"),
    ]
    await containments.lift(Lift(by="eve", order={"scope": "agent", "name": AGENT}))
    assert (await follower.current()).is_empty
    history = await pages(containments.history, "containment", 3)
    assert [each.by for each in history] == ["eve", "eve", "ada", "rule:tripwire"]


async def test_a_measure_that_could_match_nothing_is_refused(notary):
    for order, fault in (
        (impose("quarantine", "session"), "Lock a session down"),
        (impose("lockdown", "machine"), "Quarantine a machine"),
        (impose("restrict", "agent", "Clerk/ann"), "not an agent's id"),
        (impose("restrict", "machine", "laptop\n"), "cannot name a machine"),
    ):
        with pytest.raises(Refusal, match=fault):
            await Containments(notary).impose(order)
