"""Faults that users of comparable products have reported."""

import json
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from perdure_contracts.problems import Code, Refusal
from perdure_gate.rules import Rulebook, read_rules
from tests.unit.rules.books import call, judge, rule, shell

HERE = Path(__file__).parent
SHELL_CASES = [json.loads(line) for line in (HERE / "shell.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def shell_rules():
    return Rulebook(read_rules((HERE / "shell-rules.yaml").read_bytes(), "shell-rules.yaml"))


@pytest.mark.parametrize("case", SHELL_CASES, ids=lambda case: case["command"])
def test_a_shell_command_is_judged_by_what_it_would_run(shell_rules, case):
    assert shell_rules.judge(shell(case["command"])).action == case["action"]


def test_a_commit_message_may_hold_a_forbidden_command_and_an_unpaired_quote(shell_rules):
    command = "git commit -m \"$(cat <<'END'\nDon't git push --force\ngit push --force \"\nEND\n)\""
    assert shell_rules.judge(shell(command)).action == "allow"


@pytest.mark.parametrize(
    ("when", "column", "meant"),
    [('tol.name == "x"', 1, "tool"), ('tool.name.startswith("x")', 11, "startsWith")],
)
def test_a_misspelt_name_is_refused_with_its_column_and_the_likely_name(when, column, meant):
    with pytest.raises(Refusal) as refused:
        read_rules(f"rules:\n  - id: typo\n    when: {when}\n    action: block".encode(), "r.yaml")
    assert refused.value.code == Code.INVALID
    assert refused.value.detail.startswith(f'r.yaml:3: rules["typo"].when: Column {column}, ')
    assert refused.value.detail.endswith(f'Did you mean "{meant}"?')


@pytest.mark.parametrize(
    ("when", "args"), [("args.amount > 500", {"amount": 500.5}), ("args.n == 5.0", {"n": 5})]
)
def test_ints_and_doubles_compare_by_value(when, args):
    verdict = judge(when, call(**args))
    assert (verdict.action, verdict.unevaluated) == ("block", ())


@pytest.mark.parametrize(
    ("args", "cause"),
    [({"amount": "900"}, '">" does not apply to string and int'), ({}, 'there is no key "amount"')],
)
def test_a_block_rule_that_cannot_be_evaluated_blocks_and_says_so(args, cause):
    verdict = judge("args.amount > 500", call(**args))
    assert (verdict.action, verdict.rules, verdict.unevaluated) == ("block", ("r",), ("r",))
    assert (
        verdict.reason == f'The rule "r" could not be evaluated, so it counts as matched: {cause}.'
    )


def test_has_guards_an_absent_key():
    assert judge('has(args.a) && args.a == "x"', call()).action == "allow"
    verdict = judge("!has(args.a)", call())
    assert (verdict.action, verdict.unevaluated) == ("block", ())


@pytest.mark.parametrize(
    "when",
    [
        "args.password > 5",
        "int(args.password) > 5",
        "double(args.password) > 5.0",
        "bool(args.password)",
        "args[args.password] == 1",
        "args.password.length == 1",
        '"a".matches(args.password)',
        "args.password.substring(99) == ''",
        "[args.password, 1].join() == ''",
        "size({args.password: 1, args.password: 2}) == 1",
        "args.password",
    ],
)
def test_a_password_is_in_no_message_or_log_of_a_rule_that_fails(when, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    verdict = judge(when, call(password="hunter2("))
    assert verdict.unevaluated == ("r",)
    assert "hunter2" not in verdict.model_dump_json() + caplog.text + "".join(capfd.readouterr())


def test_eight_threads_get_the_verdicts_of_one(shell_rules):
    loops = [
        rule(f"r{n}", f"has(args.rows) && args.rows.exists(r, r.all(v, v % 7 == {n}))", "ask")
        for n in range(7)
    ]
    patterns = [rule(f"p{n}", f'tool.name.matches("^t.*{n}$")', "flag") for n in range(7)]
    book = Rulebook([*shell_rules.rules, *loops, *patterns])
    calls = [call(f"t{n}", rows=[[n, n + 7], [n // 3] * 3]) for n in range(100)]
    calls += [shell(case["command"]) for case in SHELL_CASES]
    expected = [book.judge(each) for each in calls]
    assert len({verdict.rules for verdict in expected}) > 20
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            runs = list(pool.map(lambda _: [book.judge(each) for each in calls], range(16)))
    finally:
        sys.setswitchinterval(interval)
    assert runs == [expected] * 16


def test_a_rule_that_reads_one_field_does_the_same_work_beside_10_000_rows():
    book = Rulebook(
        [
            rule("big", "args.amount > 500"),
            *(rule(key, f'has(args.{key}) && args.{key} == "x"') for key in ("a", "b")),
            *(rule(name, f'tool.name == "{name}" && size(paths) > 0') for name in ("c", "d")),
        ]
    )

    def calls_made(rows):
        a_call, events = call(amount=900, rows=[{"path": f"/{n}"} for n in range(rows)]), []
        sys.setprofile(lambda *event: events.append(event[1]))
        try:
            verdict = book.judge(a_call)
        finally:
            sys.setprofile(None)
        assert verdict.rules == ("big",)
        return len(events)

    calls_made(1)
    assert calls_made(10_000) == calls_made(1)
