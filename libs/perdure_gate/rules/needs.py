"""What a call must have for an expression to be anything but false.

"Anything but false" takes in failing, since a strict rule that fails counts as matched. Needs are
safe to lose, so a part that is not understood here has none. Nor has one that is metered, which
may fail on any call.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from perdure_contracts import limits
from perdure_gate.cel import Node
from perdure_gate.cel.patterns import literally


class Step(Enum):
    ITEMS = auto()
    KEYS = auto()
    LOWER = auto()
    ANY = auto()
    """The word `SOME` for true, or for a list that is not empty."""


SOME = "some"


@dataclass(frozen=True)
class Guard:
    """An operand of a rule's outermost `&&` that is not understood. Other rules may have it too."""

    shape: str
    node: Node = field(compare=False)


Subject = tuple[str | Step | Guard, ...]
"""A way to some strings of a call: a variable, and then fields and steps. Or else a guard."""


class Test(NamedTuple):
    """It passes if one of the strings is a word or matches a pattern, or if they cannot be read."""

    subject: Subject
    words: frozenset[str] = frozenset()
    patterns: frozenset[str] = frozenset()


Needs = tuple[tuple[Test, ...], ...]
"""Alternatives. All the tests of one of them must pass."""

NOTHING: Needs = ((),)

_SHAPES = {"contains": "{}", "startsWith": r"\A{}", "endsWith": r"{}\z"}


def needs_of(tree: Node) -> Needs:
    if tree.form == "and":
        return _all([needs_of(operand) for operand in tree.operands])
    needs = _needs(tree, None)
    return _words((Guard(_shape(tree), tree),), [SOME]) if needs == NOTHING else needs


def _shape(node: Node) -> str:
    return f"{node.form} {node.name!r} {node.value!r} ({', '.join(map(_shape, node.operands))})"


class _Item(NamedTuple):
    """The variable of the nearest loop."""

    slot: str
    subject: Subject


def _needs(node: Node, item: _Item | None) -> Needs:
    if node.metered:
        return NOTHING
    match node:
        case Node("and"):
            return _all([_needs(operand, item) for operand in node.operands])
        case Node("or"):
            return _any([_needs(operand, item) for operand in node.operands])
        case Node("loop", "exists" | "exists_one", (items, body)):
            if subject := _subject(items, item):
                inner = _needs(body, _Item(node.value, (*subject, Step.ITEMS)))
                return _words((*subject, Step.ANY), [SOME]) if inner == NOTHING else inner
        case Node("variable") if node.type.held_in is bool and not item:
            return _words((node.name, Step.ANY), [SOME])
        case Node("has", key, (owner,)):
            return _holds(owner, key, item)
        case Node("call", name, (left, right)):
            return _comparison(name, left, right, item)
    return NOTHING


def _comparison(name: str, left: Node, right: Node, item: _Item | None) -> Needs:
    if left.form == "constant" and type(left.value) is str:
        if name == "in":
            return _holds(right, left.value, item)
        if name == "==":
            left, right = right, left
    if right.form != "constant" or not (subject := _subject(left, item)):
        return NOTHING
    match name, right.value:
        case "==", str(word):
            return _words(subject, [word])
        case "in", list(words) if all(type(word) is str for word in words):
            return _words(subject, words)
        case "matches", str(pattern):
            return ((Test(subject, patterns=frozenset([pattern])),),)
        case "contains" | "startsWith" | "endsWith", str(part):
            pattern = _SHAPES[name].format(literally(part))
            return ((Test(subject, patterns=frozenset([pattern])),),)
    return NOTHING


def _holds(container: Node, word: str, item: _Item | None) -> Needs:
    subject, kind = _subject(container, item), container.type.held_in
    if not subject or kind not in (list, dict):
        return NOTHING
    return _words((*subject, Step.ITEMS if kind is list else Step.KEYS), [word])


def _words(subject: Subject, words: list[str]) -> Needs:
    return ((Test(subject, frozenset(words)),),)


def _subject(node: Node, item: _Item | None) -> Subject | None:
    match node:
        case Node("variable") if not item:
            return (node.name,)
        case Node("local") if item and item.slot == node.name:
            return item.subject
        case Node("field" | "call", name, (owner,), metered=False):
            step = name if node.form == "field" else Step.LOWER if name == "lowerAscii" else None
            if step is not None and (above := _subject(owner, item)):
                return (*above, step)
    return None


def _all(parts: list[Needs]) -> Needs:
    needs = NOTHING
    for part in parts:
        if len(needs) * len(part) <= max(limits.INDEX_ALTERNATIVES, len(needs), len(part)):
            needs = tuple((*one, *other) for one in needs for other in part)
    return needs


def _any(parts: list[Needs]) -> Needs:
    if NOTHING in parts:
        return NOTHING
    alone: dict[Subject, Test] = {}
    together = []
    for tests in (tests for part in parts for tests in part):
        if len(tests) > 1:
            together.append(tests)
            continue
        subject, words, patterns = tests[0]
        known = alone.get(subject, Test(subject))
        alone[subject] = Test(subject, known.words | words, known.patterns | patterns)
    return (*((test,) for test in alone.values()), *together)
