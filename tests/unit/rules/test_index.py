"""The index may spare work, and may never change a verdict."""

import random
from collections import Counter

import pytest

from benchmarks.workspace import random_call, random_rules
from perdure_contracts import limits
from perdure_contracts.calls import Call
from perdure_gate.facts import Facts
from perdure_gate.rules import Rulebook, variables
from perdure_gate.rules.conditions import compile_condition
from perdure_gate.rules.index import Index
from perdure_gate.rules.variables import CallScope
from tests.unit.rules.books import call, rule

WORDS = ["", "a", "b", "ab", "Ab", "a.b", "é", "a\nb"]
PATTERNS = ["^a", "b$", "(?i)^AB$", "a.b", "^$", "(?m)^b", r"\bb", "a|^é", "^.$"]
ODD_VALUES = [1, 2.5, None, True, ["a"], {"a": "b"}, {}, "\ud800", "a" * 70]
TEXTS = ["tool.name", "cwd", "args.a", "args.b", "args.a.a", 'args["b"]', "args.a.lowerAscii()"]
LISTS = ["paths", "hosts", "session.labels", "args.a", "args", '["a", "b"]']


def condition(chance, depth, texts=TEXTS, lists=LISTS):
    def word():
        return repr(chance.choice(WORDS))

    def inner(more_texts=(), more_lists=()):
        return condition(chance, depth - 1, [*texts, *more_texts * 12], [*lists, *more_lists * 12])

    text, items, name = chance.choice(texts), chance.choice(lists), chance.choice("xy")
    macro = chance.choice(["exists", "exists", "exists", "exists_one", "all"])
    leaves = [
        lambda: f"{text} {chance.choice(['==', '==', '!=', '<'])} {word()}",
        lambda: f"{word()} == {text}",
        lambda: f"{text} in [{word()}, {word()}]",
        lambda: f"{word()} in {items}",
        lambda: f"{text}.{chance.choice(['contains', 'startsWith', 'endsWith'])}({word()})",
        lambda: f"{text}.lowerAscii().endsWith({word()})",
        lambda: f"{text}.matches({chance.choice(PATTERNS)!r})",
        lambda: chance.choice(["has(args.a)", "has(args.a.a)", "opaque", "args.b", "args.b > 1"]),
    ]
    branches = [
        lambda: f"({inner()} && {inner()})",
        lambda: f"({inner()} && {inner()} && {inner()})",
        lambda: f"({inner()} || {inner()})",
        lambda: chance.choice([f"!({inner()})", f"({inner()} ? {inner()} : {inner()})"]),
        lambda: f"{items}.{macro}({name}, {inner((name,))})",
        lambda: f"commands.{macro}(c, {inner(('c.program',), ('c.args',))})",
    ]
    return chance.choice(branches if depth and chance.random() < 0.85 else leaves)()


def call_and_facts(chance):
    def words():
        return chance.choices([*WORDS, "\ud800", "b" * 70], k=chance.choice([0, 1, 1, 3]))

    args = {key: chance.choice(WORDS + ODD_VALUES) for key in "ab" if chance.random() < 0.8}
    a_call = Call(
        tool={"name": chance.choice(WORDS)},
        cwd=chance.choice(WORDS),
        session={"labels": chance.sample(WORDS, 2)},
        args=args,
    )
    commands = [{"program": program, "args": words()} for program in words()]
    facts = dict.fromkeys(Facts._fields, ()) | {"paths": words(), "hosts": words()}
    return a_call, Facts(**facts | {"commands": commands, "opaque": chance.random() < 0.3})


@pytest.fixture(scope="module")
def generated_rules():
    chance = random.Random(1)
    actions = ["flag", "redact", "ask", "block"]
    return [
        rule(f"r{n}", condition(chance, chance.choice([1, 2, 2, 3])), chance.choice(actions))
        for n in range(500)
    ]


@pytest.mark.parametrize(
    "bounds",
    [{}, {"RULE_STEPS": 0}, {"RULE_STEPS": 12, "PATTERN_SET_CHARS": 2}, {"PATTERN_SET_BYTES": 999}],
    ids=str,
)
def test_verdicts_are_the_same_without_the_index(generated_rules, bounds, monkeypatch):
    for name, value in bounds.items():
        monkeypatch.setattr(limits, name, value)
    chance = random.Random(str(bounds))
    cases = [call_and_facts(chance) for _ in range(60)]
    facts = {id(a_call): facts for a_call, facts in cases[5:]}  # On the first five it raises.
    monkeypatch.setattr(variables, "facts_of", lambda a_call: facts[id(a_call)])
    book, seen = Rulebook(generated_rules), Counter()
    candidates = Index.candidates

    def counted(index, scope):
        found = candidates(index, scope)
        seen["spared"] += len(generated_rules) - len(found)
        return found

    for a_call, _ in cases:
        monkeypatch.setattr(Index, "candidates", counted)
        verdict = book.judge(a_call)
        monkeypatch.setattr(Index, "candidates", lambda *_: range(len(generated_rules)))
        assert verdict == book.judge(a_call)
        seen.update(matched=len(verdict.rules), unevaluated=len(verdict.unevaluated))
    assert min(seen.values()) > len(cases) * len(generated_rules) / 20, seen


def test_a_call_meets_few_of_a_large_workspaces_rules():
    chance = random.Random(0)
    rules = random_rules(chance, 300)
    index = Index(compile_condition(each.when, "call").needs for each in rules)
    met = [len(index.candidates(CallScope(random_call(chance)))) for _ in range(100)]
    assert max(met) < len(rules) / 10


def test_facts_are_found_once_and_only_for_a_call_whose_rules_need_them(monkeypatch):
    asked, facts_of = [], variables.facts_of
    monkeypatch.setattr(variables, "facts_of", lambda each: asked.append(each) or facts_of(each))
    book = Rulebook(
        [
            rule("keys", 'paths.exists(p, p.startsWith("/keys")) && tool.name == "read"'),
            rule("hosts", 'tool.name == "read" && (size(hosts) > 0 || opaque)'),
        ]
    )
    assert book.judge(call("refund", path="/keys/a")).action == "allow"
    assert not asked
    assert book.judge(call("read", path="/keys/a")).rules == ("keys",)
    assert len(asked) == 1
