import pytest

from perdure_contracts.calls import Returned
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Verdict
from perdure_gate.policy import Policy
from tests.support.policies import AGENT, call, contain, lockdown, rule_set, settings


def policy_of(*changes):
    policy = Policy()
    for change in changes:
        policy.apply(change)
    return policy


def test_a_policy_is_empty_just_while_it_has_no_rules_and_no_containment():
    policy = policy_of(settings(wait=5))
    assert (policy.is_empty, policy.judge(call()), policy.settings.wait) == (True, Verdict(), 5)
    for change, is_empty in (
        (rule_set(1), False),
        (rule_set(2).model_copy(update={"rules": ()}), True),
        (contain("quarantine"), False),
        (contain("restrict"), False),
        (contain("quarantine", lifted=True), False),
        (contain("restrict", lifted=True), True),
        (contain("restrict", lifted=True), True),
    ):
        policy.apply(change)
        assert policy.is_empty is is_empty, change
    assert policy.revision == 2


def test_rules_that_do_not_compile_change_nothing():
    policy = policy_of(rule_set(1))
    with pytest.raises(Refusal):
        policy.apply(rule_set(2, when="tol.name"))
    assert (policy.revision, policy.rule_set.revision) == (1, 1)
    assert policy.judge(call()).rules == ("rule",)


@pytest.mark.parametrize(
    ("change", "caller", "contained"),
    [
        (contain("quarantine"), {}, "quarantine"),
        (contain("quarantine"), {"session": "shop/Clerk/bob"}, None),
        (contain("quarantine"), {"source": "hook"}, None),
        (contain("quarantine", "machine", "laptop"), {"machine": "laptop"}, "quarantine"),
        (contain("quarantine", "machine", "laptop"), {"session": "laptop"}, None),
        (contain("lockdown", "session"), {}, "lockdown"),
        (lockdown(), {}, "lockdown"),
        (lockdown("s1"), {"source": "hook", "session": "s1"}, "lockdown"),
        (contain("restrict", "session"), {}, "restrict"),
    ],
)
def test_containment_refuses_its_target_and_no_other(change, caller, contained):
    verdict = policy_of(change).judge(call(**caller))
    assert (verdict.action, verdict.contained) == ("block" if contained else "allow", contained)


@pytest.mark.parametrize(
    ("tool", "is_safe"),
    [
        ({"kind": "read"}, True),
        ({"tool": "look"}, True),
        ({"tool": "search", "server": "wiki"}, True),
        ({"tool": "search"}, False),
        ({"tool": "look", "server": "other"}, False),
        ({"tool": "kind:read", "kind": "write"}, False),
    ],
)
def test_a_restricted_agent_may_call_only_what_is_listed_as_safe(tool, is_safe):
    policy = policy_of(settings(safe=("kind:read", "look", "wiki/search")), contain("restrict"))
    assert policy.judge(call(**tool)).contained == (None if is_safe else "restrict")


def test_rules_still_apply_to_a_safe_tool():
    verdict = policy_of(rule_set(3), contain("restrict")).judge(call(kind="read"))
    assert (verdict.action, verdict.rules, verdict.contained) == ("block", ("rule",), None)


def test_the_strictest_measure_is_given_with_the_way_to_lift_it():
    policy = policy_of(rule_set(3), contain("restrict"), lockdown(), contain("quarantine"))
    verdict = policy.judge(call(kind="read"))
    assert (verdict.contained, verdict.revision, verdict.rules) == ("quarantine", 3, ())
    assert f"An admin can lift that with `perdure contain lift {AGENT}`." in verdict.reason
    policy.apply(contain("quarantine", lifted=True))
    assert policy.judge(call(kind="read")).contained == "lockdown"


def test_a_name_stays_one_word_in_the_command_that_lifts():
    verdict = policy_of(lockdown("a; b")).judge(call(session="a; b"))
    assert "`perdure contain lift --session='a; b'`" in verdict.reason


def test_a_result_is_judged_by_the_rules_alone():
    policy = policy_of(rule_set(1, stage="result", action="flag"), contain("quarantine"))
    assert policy.judges_results
    assert policy.judge(call(result=Returned())).action == "flag"
