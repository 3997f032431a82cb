"""The one matcher. Whatever its class, a request is a row of segments, and a grant a pattern.

The patterns share a trie, which is run as a non-deterministic automaton. It never backtracks, so a
match takes time in proportion to the request's length, however many `**` the patterns hold.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Generic, TypeVar

from perdure_contracts import limits

Label = TypeVar("Label")


class Wild(Enum):
    """Not strings, because a file may really be called `*`."""

    ONE = "*"
    MANY = "**"


Segments = tuple[str, ...]
Pattern = tuple[str | Wild, ...]
Sample = tuple[str | None, ...]
"""The names that no pattern mentions at some point all behave alike, so None stands for them."""


class TooIntricate(Exception):
    """A survey was given up. Some patterns split the requests into exponentially many kinds."""


class _Node(Generic[Label]):
    __slots__ = ("children", "labels", "many", "one", "repeats")

    def __init__(self, *, repeats: bool = False) -> None:
        self.children: dict[str | None, _Node[Label]] = {}
        self.one: _Node[Label] | None = None
        self.many: _Node[Label] | None = None
        self.repeats = repeats
        self.labels: list[Label] = []

    def grow(self, segment: str | Wild) -> "_Node[Label]":
        if isinstance(segment, str):
            return self.children.setdefault(segment, _Node())
        if segment is Wild.ONE:
            self.one = self.one or _Node()
            return self.one
        if self.repeats:  # `**/**` says no more than `**`.
            return self
        self.many = self.many or _Node(repeats=True)
        return self.many


_State = tuple[frozenset[_Node[Label]], int]


class Matcher(Generic[Label]):
    def __init__(self, patterns: Iterable[tuple[Pattern, Label]]) -> None:
        root: _Node[Label] = _Node()
        for pattern, label in patterns:
            node = root
            for segment in pattern:
                node = node.grow(segment)
            node.labels.append(label)
        self._start = {root, root.many} if root.many else {root}

    def match(self, segments: Segments) -> list[Label]:
        """The labels of the patterns that match, in no particular order."""
        nodes = self._start
        for segment in segments:
            nodes = _step(nodes, segment)
        return _labels(nodes)

    def survey(self, pattern: Pattern) -> Iterator[tuple[Sample, list[Label]]]:
        """Every answer that `match` can give for segments that fit `pattern`, and what gets it."""
        start = (frozenset(self._start), 0)
        queue: deque[tuple[_State[Label], Sample]] = deque([(start, ())])
        seen = {start}
        steps = 0
        while queue:
            (nodes, done), sample = queue.popleft()
            if done == len(pattern):
                yield sample, _labels(nodes)
                continue
            for taken, state in _moves(nodes, pattern[done], done):
                if (steps := steps + 1 + len(nodes)) > limits.SURVEY_STEPS:
                    raise TooIntricate
                if state not in seen:
                    seen.add(state)
                    queue.append((state, sample + taken))


def _step(nodes: Iterable[_Node[Label]], segment: str | None) -> set[_Node[Label]]:
    reached = set()
    for node in nodes:
        if node.repeats:
            reached.add(node)
        for child in (node.children.get(segment), node.one):
            if child:
                reached.add(child)
                if child.many:  # `**` may match nothing.
                    reached.add(child.many)
    return reached


def _moves(
    nodes: frozenset[_Node[Label]], segment: str | Wild, done: int
) -> Iterator[tuple[Sample, _State[Label]]]:
    """What a survey can take at `nodes`, where that leads, and how much of its pattern is done."""
    if isinstance(segment, str):
        yield (segment,), (frozenset(_step(nodes, segment)), done + 1)
        return
    if segment is Wild.MANY:
        yield (), (nodes, done + 1)
    # Sorted, so that the samples are the same in every process.
    for name in (
        None,
        *sorted({name for node in nodes for name in node.children if name is not None}),
    ):
        yield (name,), (frozenset(_step(nodes, name)), done if segment is Wild.MANY else done + 1)


def _labels(nodes: Iterable[_Node[Label]]) -> list[Label]:
    return [label for node in nodes for label in node.labels]
