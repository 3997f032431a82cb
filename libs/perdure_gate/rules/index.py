"""Finds the few rules whose needs a call meets.

It is a tree. A fork reads one subject, and picks the ways on by the words and the patterns that it
finds there. So a subject is read only on calls that get as far as a fork on it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from perdure_contracts import limits
from perdure_gate.cel import Scope, Unevaluable
from perdure_gate.rules.needs import Guard, Needs, Subject, Test
from perdure_gate.rules.subjects import Matcher
from perdure_gate.rules.variables import FACTS

_Entry = tuple[Sequence[Test], int]
"""The tests that are left of one alternative, and its rule's position."""


class Index:
    def __init__(self, needs: Iterable[Needs]) -> None:
        entries = _entries(list(needs))
        patterns: dict[Subject, set[str]] = defaultdict(set)
        for test in (test for tests, _ in entries for test in tests):
            patterns[test.subject] |= test.patterns
        matchers = {subject: Matcher(subject, each) for subject, each in patterns.items()}
        self._root = _Branch(entries, matchers)

    def candidates(self, scope: Scope) -> list[int]:
        """The positions, in order, of all rules but those that are surely false."""
        found: set[int] = set()
        reached = [self._root]
        for branch in reached:
            found |= branch.rules
            for fork in branch.forks:
                try:
                    reached += fork.taken(scope)
                except Unevaluable:
                    reached += fork.branches
        return sorted(found)


class _Branch:
    def __init__(self, entries: Sequence[_Entry], matchers: Mapping[Subject, Matcher]) -> None:
        self.rules = {position for tests, position in entries if not tests}
        ways: dict[Subject, dict[Test, list[_Entry]]] = defaultdict(lambda: defaultdict(list))
        for tests, position in entries:
            if tests:
                ways[tests[0].subject][tests[0]].append((tests[1:], position))
        self.forks = [
            _Fork(matchers[subject], {test: _Branch(rest, matchers) for test, rest in each.items()})
            for subject, each in ways.items()
        ]


class _Fork:
    def __init__(self, matcher: Matcher, branches: Mapping[Test, _Branch]) -> None:
        self.branches = list(branches.values())
        self._matcher = matcher
        self._by_word: dict[str, list[_Branch]] = {}
        self._by_pattern: dict[int, list[_Branch]] = {}
        for test, branch in branches.items():
            for word in test.words:
                self._by_word.setdefault(word, []).append(branch)
            for pattern in test.patterns:
                self._by_pattern.setdefault(matcher.positions[pattern], []).append(branch)

    def taken(self, scope: Scope) -> set[_Branch]:
        taken: set[_Branch] = set()
        if by_word := self._by_word:
            for word in by_word.keys() & self._matcher.read(scope):
                taken.update(by_word[word])
        if by_pattern := self._by_pattern:
            for position in by_pattern.keys() & self._matcher.matching(scope):
                taken.update(by_pattern[position])
        return taken


def _entries(needs: Sequence[Needs]) -> list[_Entry]:
    """The cheap tests come first. A guard is worth its time only if it speaks for several rules."""
    uses = Counter(test for each in needs for test in {t for tests in each for t in tests})
    entries: list[_Entry] = []
    for position, alternatives in enumerate(needs):
        for tests in alternatives:
            kept = [t for t in tests if not isinstance(t.subject[0], Guard) or uses[t] > 1]
            entries.append((sorted(kept, key=_expense)[: limits.INDEX_DEPTH], position))
    return entries


def _expense(test: Test) -> int:
    first = test.subject[0]
    return 2 if isinstance(first, Guard) else int(first == "args" or first in FACTS)
