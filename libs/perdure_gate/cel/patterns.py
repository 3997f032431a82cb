"""Regular expressions, by RE2, which takes time in proportion to the text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import re2

from perdure_contracts import limits
from perdure_gate.cel.scope import Unevaluable, weight
from perdure_gate.cel.strings import encoded
from perdure_gate.cel.tree import Fault, Node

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
    """Many patterns, tried in one pass."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._count = len(patterns)
        self._set = re2.Set.SearchSet(_options(limits.PATTERN_SET_BYTES))
        try:
            # RE2 answers "none" when it runs out of memory. The empty pattern tells the two apart.
            for pattern in (*patterns, ""):
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:
            self._set = None

    def possible(self, texts: Iterable[str]) -> set[int]:
        """The positions of the patterns that match some text, or of all if that cannot be told."""
        found: set[int] = set()
        for text in texts:
            is_safe = self._set and len(text) <= limits.PATTERN_SET_CHARS
            if not (matching := is_safe and self._set.Match(encoded(text))):
                return set(range(self._count))
            found.update(matching)
        found.discard(self._count)
        return found


def _compiled(pattern: str, memory: int) -> Any:
    return re2.compile(encoded(pattern), _options(memory))


def _options(memory: int) -> Any:
    options = re2.Options()
    options.max_mem = memory
    options.never_capture = True
    options.log_errors = False  # It would print the pattern, which may come from the call.
    return options
