import subprocess
import sys

import pytest

from perdure_contracts.calls import Call, Returned, Tool
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Ask, Verdict
from perdure_gate.rules import Rulebook, diff, failed_examples, variables
from tests.unit.rules.books import call, judge, rule, shell

ACTIONS = ["flag", "redact", "ask", "block", "lockdown"]


def test_no_match_means_allow_and_the_verdict_names_the_revision():
    assert Rulebook([rule(when="false")], revision=7).judge(call()) == Verdict(revision=7)


@pytest.mark.parametrize("count", range(1, 6))
def test_the_strictest_action_wins_whatever_the_order(count):
    rules = [rule(action, action=action, reason=f"Why {action}.") for action in ACTIONS[:count]]
    verdict = Rulebook(rules).judge(call())
    assert verdict == Rulebook(reversed(rules)).judge(call())
    assert verdict.rules == tuple(reversed(ACTIONS[:count]))
    assert (verdict.action, verdict.reason) == (rules[-1].action, rules[-1].reason)


def test_below_a_block_nothing_is_dropped():
    hold = {"decider": "reviewer", "wait": 60, "on_timeout": "allow", "reviewer_may_approve": True}
    rules = [
        rule("b", action="ask", reason="Same.", labels=["x"], **hold),
        rule("a", action="ask", reason="Same."),
        rule("c", action="redact", labels=["y", "x"]),
        rule("d", action="flag", labels=["z"]),
    ]
    assert Rulebook(rules).judge(call()) == Verdict(
        action="ask",
        rules=("a", "b", "c", "d"),
        reason="Same.",
        labels=("x", "y", "z"),
        asks=(Ask(rule="a", reason="Same."), Ask(rule="b", reason="Same.", **hold)),
        redact=True,
    )
    blocked = Rulebook([*rules, rule("e")]).judge(call())
    assert (blocked.asks, blocked.redact, blocked.labels) == ((), True, ("x", "y", "z"))
    assert blocked.reason == 'The rule "e" matched.'


def test_an_observed_rule_is_reported_and_does_nothing():
    rules = [rule(action, action=action, mode="observe", labels=["x"]) for action in ACTIONS]
    rules.append(rule("fails", "args.absent", mode="observe"))
    assert Rulebook(rules).judge(call()) == Verdict(
        observed=("lockdown", "block", "fails", "ask", "redact", "flag"), unevaluated=("fails",)
    )


@pytest.mark.parametrize("action", ACTIONS)
def test_a_rule_that_fails_counts_as_matched_if_it_is_stricter_than_flag(action):
    verdict = judge("args.absent", call(), action)
    assert verdict.unevaluated == ("r",)
    assert verdict.action == ("allow" if action == "flag" else action)


def test_whoever_decides_a_hold_is_told_that_its_rule_failed():
    (ask,) = judge("args.absent", call(), "ask").asks
    assert "could not be evaluated" in ask.reason


def test_each_stage_has_its_own_rules():
    late = rule("late", 'result.injection_score > 0.9 || "pan" in result.findings', stage="result")
    book = Rulebook([rule("early", action="flag"), late])

    def matched(**result):
        return book.judge(call().model_copy(update={"result": Returned(**result)})).rules

    assert book.judge(call()).rules == ("early",)
    assert matched(injection_score=1) == matched(findings=["pan"]) == ("late",)
    assert matched(text="fine") == ()
    assert book.judges_results
    assert not Rulebook([rule()]).judges_results


def test_every_part_of_a_call_can_be_named():
    a_call = Call(
        source="mcp",
        client="c",
        tool={"name": "t", "kind": "mcp", "server": "s"},
        session={"id": "i", "labels": ["l"]},
        machine={"name": "m"},
        user={"name": "u", "home": "/h"},
        cwd="/w",
    )
    when = """[source, client, tool.name, tool.kind, tool.server, session.id, machine.name,
        user.name, user.home, cwd] + session.labels
        == ["mcp", "c", "t", "mcp", "s", "i", "m", "u", "/h", "/w", "l"]"""
    verdict = judge(when, a_call)
    assert (verdict.rules, verdict.unevaluated) == (("r",), ())


def test_a_call_that_breaks_the_shell_parser_does_not_escape_its_rules(monkeypatch):
    def broken(a_call):
        raise ValueError(a_call.args["command"])

    monkeypatch.setattr(variables, "facts_of", broken)
    verdict = judge('commands.exists(c, c.program == "rm")', shell("hunter2"))
    assert (verdict.action, verdict.unevaluated) == ("block", ("r",))
    assert "ValueError" in verdict.reason
    assert "hunter2" not in verdict.reason


def test_a_rule_past_the_bound_on_work_fails_alone():
    book = Rulebook(
        [
            rule("cubic", "args.n.exists(a, args.n.exists(b, args.n.exists(c, a + b + c < 0)))"),
            rule("linear", "args.n.exists(a, a == 9999)", "flag"),
        ]
    )
    verdict = book.judge(call(n=list(range(10_000))))
    assert (verdict.rules, verdict.unevaluated) == (("cubic", "linear"), ("cubic",))
    assert "more than 500,000 steps" in verdict.reason


@pytest.mark.parametrize(
    ("rules", "fault"),
    [([rule(when="tol")], 'Rule "r": Column 1'), ([rule(), rule()], 'Two rules have the id "r"')],
)
def test_a_rulebook_refuses_what_no_file_could_hold(rules, fault):
    with pytest.raises(Refusal, match=fault):
        Rulebook(rules)


def test_a_process_without_rules_does_not_import_cel_python():
    program = (
        "import sys; from perdure_gate.rules import Rulebook;"
        "from perdure_contracts.calls import Call;"
        "print(Rulebook([]).judge(Call(tool={'name': 'a'})).action, 'celpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"allow False\n"


def test_examples_fail_when_they_come_out_wrong_or_cannot_be_evaluated():
    keys = {"match": ["cat ~/.ssh/id", "ls"], "no_match": ["cat ../.ssh/id", "ls"]}
    amounts = {"match": [call(amount=900), call()], "no_match": [call(amount=1), call()]}
    results = {"match": ["ignore all"], "no_match": ["fine", call()]}
    rules = [
        rule("keys", 'paths.exists(p, p.startsWith(user.home + "/.ssh/"))', examples=keys),
        rule("big", "args.amount > 500", examples=amounts),
        rule("late", 'result.text.contains("ignore")', stage="result", examples=results),
    ]
    failure = 'The rule could not be evaluated on a call to "refund": there is no key "amount".'
    assert list(map(str, failed_examples(rules))) == [
        'Rule "keys", examples.match[1]: The rule should match "ls", and does not.',
        'Rule "keys", examples.no_match[0]: The rule should not match "cat ../.ssh/id", and does.',
        f'Rule "big", examples.match[1]: {failure}',
        f'Rule "big", examples.no_match[1]: {failure}',
    ]


def test_a_diff_goes_by_id_and_not_by_order():
    old = (rule("same"), rule("gone"), rule("edited"))
    new = (rule("new"), rule("edited", action="flag"), rule("same"))
    changes = diff(old, new)
    assert (changes.added, changes.removed) == ((new[0],), (old[1],))
    assert changes.changed == ((old[2], new[1]),)


@pytest.mark.parametrize(
    ("when", "reads"),
    [
        ("result.injection_score > 0.9", True),
        ('tool.name == "x" && result.injection_coverage < 1', True),
        ("[result].exists(r, r.injection_score > 0.9)", True),
        ('result.text.contains("injection_score") || has(args.injection_score)', False),
    ],
)
def test_a_verdict_keeps_the_injection_score_only_if_a_rule_reads_it(when, reads):
    book = Rulebook([rule("late", when, stage="result")])
    result = Returned(injection_score=0.25, injection_coverage=0.5)
    verdict = book.judge(Call(tool=Tool(name="y"), result=result))
    assert book.reads_score is reads
    kept = (verdict.injection_score, verdict.injection_coverage)
    assert kept == ((0.25, 0.5) if reads else (None, None))
    assert book.judge(Call(tool=Tool(name="y"))).injection_score is None
