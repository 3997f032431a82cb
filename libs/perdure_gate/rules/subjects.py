"""Reads the strings that the index tests, and matches them, once a call."""

from collections.abc import Callable, Collection, Iterable
from operator import itemgetter
from typing import Any

from perdure_contracts import limits
from perdure_gate.cel import Scope, Unevaluable
from perdure_gate.cel.closures import Closure, condition
from perdure_gate.cel.patterns import PatternSet
from perdure_gate.cel.strings import lower_ascii
from perdure_gate.rules.needs import SOME, Guard, Step, Subject

Reader = Callable[[Scope], Collection[str]]
"""It raises `Unevaluable` if the call has something else than strings there."""


class Matcher:
    """All the patterns that any rule has for one subject."""

    def __init__(self, subject: Subject, patterns: Iterable[str]) -> None:
        self.read = _reader(subject)
        self.positions = {pattern: at for at, pattern in enumerate(sorted(patterns))}
        self._set = PatternSet(list(self.positions)) if self.positions else None
        self._slot = repr(subject)  # In the scope, where no variable can have this name.

    def matching(self, scope: Scope) -> set[int]:
        assert self._set
        found: set[int] | None = scope.get(self._slot)
        if found is None:
            found = scope[self._slot] = self._set.possible(self.read(scope))
        return found


def _reader(subject: Subject) -> Reader:
    """The commonest shapes have a function of their own."""
    match subject:
        case [Guard(node=node)]:
            return _guarded(condition(node))
        case ["args", Step.KEYS]:
            return lambda scope: scope["args"].keys()
        case ["args", *steps]:
            return lambda scope: (_argument(scope["args"], steps),)
        case [str(name), Step.ITEMS]:
            return itemgetter(name)
        case [str(name), str(field)]:
            return lambda scope: (scope[name][field],)
        case [str(name), str(field), Step.ITEMS]:
            return lambda scope: scope[name][field]
        case [str(name)]:
            return lambda scope: (scope[name],)
    return _stepped(_reader(subject[:-1]), subject[-1])


def _guarded(holds: Closure) -> Reader:
    def read(scope: Scope) -> Collection[str]:
        # What is false with no steps left is false in any rule, however many that has spent.
        scope.spent = limits.RULE_STEPS + 1
        return (SOME,) if holds(scope) else ()

    return read


def _stepped(above: Callable[[Scope], Collection[Any]], step: object) -> Reader:
    if step is Step.ITEMS:
        return lambda scope: [item for items in above(scope) for item in items]
    if step is Step.LOWER:
        return lambda scope: [lower_ascii(text) for text in above(scope)]
    if step is Step.ANY:
        return lambda scope: (SOME,) if any(above(scope)) else ()
    assert isinstance(step, str)
    return lambda scope: [record[step] for record in above(scope)]


def _argument(value: Any, steps: Iterable[object]) -> str:
    """Here alone the shape is the caller's to choose."""
    for step in steps:
        if step is Step.LOWER and type(value) is str:
            value = lower_ascii(value)
        elif type(value) is dict and step in value:
            value = value[step]
        else:
            raise Unevaluable
    if type(value) is not str:
        raise Unevaluable
    return value
