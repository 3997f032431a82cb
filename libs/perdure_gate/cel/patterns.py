"""Regular expressions, by RE2, which takes time in proportion to the text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import re2

from perdure_contracts import limits
from perdure_gate.cel.scope import Unevaluable, weight
from perdure_gate.cel.strings import encoded
from perdure_gate.cel.tree import Fault, Node
from perdure_gate.sieve import Sieve, re2_options

_STEPS_TO_COMPILE = 20_000


def searcher(pattern: str) -> Callable[[str], bool]:
    search = _compiled(pattern, limits.PATTERN_BYTES).search
    return lambda text: search(encoded(text)) is not None


def matches(text: str, pattern: str) -> bool:
    """For a pattern that comes from the call. It gets little room, and RE2's words stay here."""
    try:
        return _compiled(pattern, limits.COMPUTED_PATTERN_BYTES).search(encoded(text)) is not None
    except re2.error:
        raise Unevaluable("a computed pattern is not valid, or is too large") from None


def matches_cost(text: str, pattern: str) -> int:
    """At worst RE2 follows all of a pattern at each character, and the caller chose both."""
    try:
        size = _compiled(pattern[: limits.RULE_CHARS], limits.COMPUTED_PATTERN_BYTES).programsize
    except re2.error:
        return _STEPS_TO_COMPILE + len(pattern)
    return 100 + 10 * len(pattern) + int(size) * (1 + 4 * weight(text))


def bad_patterns(tree: Node) -> Iterator[Fault]:
    for node in tree.walk():
        match node:
            case Node("call", "matches", (_, Node("constant", value=str(pattern), at=at))):
                try:
                    searcher(pattern)
                except re2.error as error:
                    cause = error.args[0].decode(errors="replace")
                    advice = (
                        "Escape what is meant as text. RE2 has no look-around or back-references."
                    )
                    yield Fault(at, f"RE2 refuses this pattern: {cause!r}. {advice}")


def literally(text: str) -> str:
    """A pattern for exactly `text`."""
    return str(re2.escape(text))


class PatternSet:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._count = len(patterns)
        self._sieve = Sieve(list(map(encoded, patterns)), re2_options(limits.PATTERN_SET_BYTES))

    def possible(self, texts: Iterable[str]) -> set[int]:
        """The positions of the patterns that match some text, or of all if that cannot be told."""
        found: set[int] = set()
        for text in texts:
            if len(text) > limits.PATTERN_SET_CHARS:
                return set(range(self._count))
            found.update(self._sieve.matching(encoded(text)))
        return found


def _compiled(pattern: str, memory: int) -> Any:
    return re2.compile(encoded(pattern), re2_options(memory))
