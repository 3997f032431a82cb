"""Finds the few rules whose needs a call meets.

It is a tree. Each fork reads one subject once, and picks the ways on by a dictionary of words and
one pass of all its patterns. So a subject is read only on calls that get as far as its fork.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from perdure_contracts import limits
from perdure_gate.cel import Scope, Unevaluable
from perdure_gate.cel.patterns import PatternSet
from perdure_gate.cel.strings import lower_ascii
from perdure_gate.rules.needs import SOME, Needs, Step, Subject, Test
from perdure_gate.rules.variables import FACTS

_Entry = tuple[tuple[Test, ...], int]
"""The tests that are left of one alternative, and its rule's position."""

_STEPS: dict[Step, Callable[[Any], Any]] = {
    Step.ITEMS: lambda lists: [item for items in lists for item in items],
    Step.KEYS: lambda maps: maps[0].keys(),
    Step.LOWER: lambda texts: [lower_ascii(text) for text in texts],
    Step.ANY: lambda values: [SOME] if any(values) else [],
}


class Index:
    def __init__(self, needs: Iterable[Needs]) -> None:
        self._root = _Branch(
            [
                (tuple(sorted(tests, key=_expense))[: limits.INDEX_DEPTH], position)
                for position, alternatives in enumerate(needs)
                for tests in alternatives
            ]
        )

    def candidates(self, scope: Scope) -> list[int]:
        """The positions, in order, of all rules but those that are surely false."""
        found: set[int] = set()
        branches = [self._root]
        for branch in branches:
            found.update(branch.rules)
            for fork in branch.forks:
                branches += fork.taken(scope)
        return sorted(found)


class _Branch:
    def __init__(self, entries: Sequence[_Entry]) -> None:
        by_subject: dict[Subject, list[_Entry]] = defaultdict(list)
        for tests, position in entries:
            if tests:
                by_subject[tests[0].subject].append((tests, position))
        # To evaluate one rule is no dearer than to test it.
        forks = {subject: each for subject, each in by_subject.items() if len(each) > 1}
        self.forks = [_Fork(subject, each) for subject, each in forks.items()]
        self.rules = {at for tests, at in entries if not tests or tests[0].subject not in forks}


class _Fork:
    def __init__(self, subject: Subject, entries: Sequence[_Entry]) -> None:
        by_test: dict[Test, list[_Entry]] = defaultdict(list)
        for tests, position in entries:
            by_test[tests[0]].append((tests[1:], position))
        self._read = _reader(subject)
        self._branches = [_Branch(rest) for rest in by_test.values()]
        self._by_word: dict[str, list[_Branch]] = {}
        by_pattern: dict[str, list[_Branch]] = {}
        for test, branch in zip(by_test, self._branches, strict=True):
            for word in test.words:
                self._by_word.setdefault(word, []).append(branch)
            for pattern in test.patterns:
                by_pattern.setdefault(pattern, []).append(branch)
        self._patterns = PatternSet(list(by_pattern)) if by_pattern else None
        self._by_pattern = list(by_pattern.values())

    def taken(self, scope: Scope) -> Iterable[_Branch]:
        try:
            texts = self._read(scope)
        except Unevaluable:
            return self._branches
        taken: set[_Branch] = set()
        for word in self._by_word.keys() & texts:
            taken.update(self._by_word[word])
        if self._patterns:
            for text in texts:
                for position in self._patterns.possible(text):
                    taken.update(self._by_pattern[position])
        return taken


def _reader(subject: Subject) -> Callable[[Scope], Collection[str]]:
    """The strings are kept in the scope, under a name that no variable can have."""
    variable, *steps = subject
    name = repr(subject)
    # Only under `args` is the shape the caller's to choose.
    is_loose = variable == "args" and steps != [Step.KEYS] and len(steps) > 0
    stages = [_STEPS[step] if isinstance(step, Step) else _field(step) for step in steps]

    def read(scope: Scope) -> Collection[str]:
        texts: Any = scope.get(name)
        if texts is None:
            texts = [scope[str(variable)]]
            try:
                for stage in stages:
                    texts = stage(texts)
            except (LookupError, TypeError, AttributeError):
                raise Unevaluable from None
            if (is_loose or not steps) and type(texts[0]) is not str:
                raise Unevaluable
            scope[name] = texts
        return texts  # type: ignore[no-any-return]

    return read


def _field(name: str) -> Callable[[Any], Any]:
    return lambda owners: [owner[name] for owner in owners]


def _expense(test: Test) -> bool:
    return test.subject[0] in FACTS or test.subject[0] == "args"
