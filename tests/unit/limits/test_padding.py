"""No limit on what is read of a call lets it past a rule. Every way in judges by a `Rulebook`."""

import pytest

from perdure_contracts import limits
from perdure_gate.rules import Rulebook
from tests.unit.rules.books import call, rule, shell

PUSH = 'commands.exists(c, c.program == "git" && "-f" in c.args)'
BOOK = Rulebook([rule("push", PUSH), rule("vault", 'paths.exists(p, p.startsWith("/vault"))')])
DEEPER = limits.SHELL_DEPTH + 5

COSTLY = {
    "loops": "for a in {1..200}; do for b in {1..200}; do echo $a $b; done; done",
    "sequences": "touch 10.0.{0..255}.{1..254}",
    "nested loops": "for a in 1 2 3 4 5 6 7 8 9; do " * 6 + "echo $a; " + "done; " * 6,
    "branches": "".join(f"cd {n};" for n in range(60)) + "echo $PWD a b c;" * 50,
    "recursion": "f() { f; f; }; f",
    "a chain": " && ".join(["(a | b)"] * 100),
    "a pipe": " | ".join(["(a)"] * 100),
    "choices": "if a; then b; " + "elif a; then b; " * 100 + "fi",
}


@pytest.fixture(autouse=True)
def fewer_steps(monkeypatch):
    monkeypatch.setattr(limits, "SHELL_STEPS", 5000)
    monkeypatch.setattr(limits, "SHELL_CHARS", 20_000)
    monkeypatch.setattr(limits, "ARGUMENT_VALUES", 500)


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_script_may_run_and_does_not_hide_what_follows_it(name):
    assert BOOK.judge(shell(COSTLY[name])).action == "allow"
    assert BOOK.judge(shell(f"{COSTLY[name]}\ngit push -f")).rules == ("push",)


@pytest.mark.parametrize("others", ["x{1..300}", "x," * 300, "{a..z}{a..z}", "{1..9..2}"])
def test_a_choice_in_braces_is_seen_whatever_stands_beside_it(others):
    assert BOOK.judge(shell(f"git push {{{others},-f}}")).rules == ("push",)


UNREAD = {
    "braces": shell("git push {-f," + "{a,b}" * 20 + "}"),
    "characters": shell(f"# {'a' * 20_000}\ngit push -f"),
    "steps": shell("a;" * 5000 + "git push -f"),
    "doubling": shell("x=ab;" + "x=$x$x;" * 60 + "git push -f"),
    "substitutions": shell(f"echo {'$(' * DEEPER}a{')' * DEEPER}; git push -f"),
    "subshells": shell(f"{'( ' * DEEPER}a{' )' * DEEPER}"),
    "wrappers": shell(f"{'env ' * DEEPER}git push -f"),
    "values": call(rows=[*range(500), "/vault/key"]),
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_call_that_cannot_be_read_to_its_end_is_refused(name):
    verdict = BOOK.judge(UNREAD[name])
    assert (verdict.action, "too long for the rules" in verdict.reason) == ("block", True)


@pytest.mark.parametrize("harmless", [rule(when=PUSH, mode="observe"), rule(when="has(args.a)")])
def test_it_is_not_refused_by_rules_that_only_observe_or_read_no_facts(harmless):
    assert Rulebook([harmless]).judge(UNREAD["values"]).action == "allow"
