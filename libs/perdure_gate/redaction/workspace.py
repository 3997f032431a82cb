"""What only one workspace knows: its own patterns, and the values of its stored secrets."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import re2

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_gate.quoting import quoted
from perdure_gate.redaction.finders import near, options
from perdure_gate.redaction.finds import KIND, STORED_SECRET, Find
from perdure_gate.redaction.spellings import spellings
from perdure_gate.sieve import Sieve

_GROUP = b"value"
_CUE_BYTES = 16
_CUES_AT_ONCE = 2000


class OwnPatterns:
    """It refuses patterns that are wrong, and says how to put them right."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        if len(patterns) > limits.REDACTION_PATTERNS:
            detail = f"A workspace may have {limits.REDACTION_PATTERNS} patterns. Join some with |."
            raise Refusal(Code.TOO_LARGE, detail)
        self._patterns = [(kind, _compiled(kind, text)) for kind, text in patterns.items()]
        self._sieve = Sieve([each.pattern for _, each in self._patterns], options(utf8=True))

    def __call__(self, data: bytes) -> Iterator[Find]:
        for index in self._sieve.matching(data):
            kind, pattern = self._patterns[index]
            group = pattern.groupindex.get(_GROUP, 0)
            spans = (match.span(group) for match in _matches(pattern, data))
            yield from (Find(start, end, kind) for start, end in spans if start < end)


def _matches(pattern: Any, data: bytes) -> Iterator[Any]:
    """As `finditer`, but `a.*b|a` cannot read to the end of the text for each of many matches."""
    at, reach = 0, limits.PATTERN_REACH_BYTES
    for count in itertools.count():
        match = pattern.search(data, at, at + 2 * reach) if count >= limits.FAR_MATCHES else None
        if not match or match.end() > at + reach:
            match = pattern.search(data, at)
        if not match:
            return
        yield match
        if (at := max(match.end(), match.start() + 1)) >= len(data):
            return


def _compiled(kind: str, pattern: str) -> Any:
    if not near(KIND).fullmatch(kind.encode(errors="replace")):
        raise Refusal(
            Code.INVALID,
            f"{quoted(kind)} cannot name a pattern. Use up to {limits.REDACTION_KIND_CHARS} small "
            "letters, digits and _, and begin with a letter.",
        )
    if len(pattern) > limits.REDACTION_PATTERN_CHARS:
        most = f"{limits.REDACTION_PATTERN_CHARS:,} characters"
        raise Refusal(Code.TOO_LARGE, f"The pattern {quoted(kind)} is over {most}. Split it.")
    try:
        compiled = re2.compile(pattern.encode(errors="surrogatepass"), options(utf8=True))
    except re2.error as error:
        raise Refusal(
            Code.INVALID,
            f"RE2 refuses the pattern {quoted(kind)}: {error.args[0].decode(errors='replace')!r}. "
            "Escape what is meant as text. RE2 has no look-around or back-references: to replace "
            "only part of a match, put (?P<value>...) around that part.",
        ) from None
    if compiled.search(b""):
        raise Refusal(
            Code.INVALID,
            f"The pattern {quoted(kind)} matches the empty text. Make it demand something, "
            "with + in the place of *.",
        )
    return compiled


def _pieces(value: str) -> Iterator[str]:
    """Of its long lines, so that a cut leaves no more of one than `cuts.widened` drops."""
    for line in value.splitlines():
        if len(line) > limits.CUT_MARGIN_CHARS:
            count = len(line) // (limits.CUT_MARGIN_CHARS // 4)
            ends = (len(line) * number // count for number in range(count + 1))
            yield from (line[start:end] for start, end in itertools.pairwise(ends))


class KnownValues:
    """RE2 looks for how each spelling begins, so that long values cost no more than short ones."""

    def __init__(self, values: Iterable[str]) -> None:
        meanings = {
            spelling.encode(): value.strip().encode()
            for value in sorted(values)
            if len(value.strip()) >= limits.SHORTEST_STORED_SECRET_CHARS
            for spelling in (*spellings(value.strip()), *_pieces(value.strip()))
        }
        self._by_start: dict[bytes, list[tuple[bytes, bytes]]] = defaultdict(list)
        for spelling in sorted(meanings, key=len, reverse=True):
            start = spelling[: limits.SHORTEST_STORED_SECRET_CHARS]
            self._by_start[start].append((spelling, meanings[spelling]))
        cues = sorted({re2.escape(spelling[:_CUE_BYTES]) for spelling in meanings})
        self._searches = [
            re2.compile(b"|".join(cues[first : first + _CUES_AT_ONCE]), options()).search
            for first in range(0, len(cues), _CUES_AT_ONCE)
        ]

    def __call__(self, data: bytes) -> Iterator[Find]:
        for search in self._searches:
            at = 0
            while match := search(data, at):
                start = match.start()
                at = start + 1
                candidates = self._by_start[
                    data[start : start + limits.SHORTEST_STORED_SECRET_CHARS]
                ]
                for spelling, value in candidates:
                    if data.startswith(spelling, start):
                        at = start + len(spelling)
                        yield Find(start, at, STORED_SECRET, value)
                        break
