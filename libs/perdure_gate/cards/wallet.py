"""The cards that one agent holds, compiled."""

import posixpath
from collections.abc import Iterator, Sequence
from enum import Enum

from perdure_contracts.manifest import Card
from perdure_contracts.problems import Refusal
from perdure_gate.cards.decision import Decision, Held, decide
from perdure_gate.cards.denials import Denial
from perdure_gate.cards.grants import Place, Request, lists_of, parse_grant
from perdure_gate.cards.hosts import host_pattern
from perdure_gate.cards.initial import origins
from perdure_gate.cards.paths import literal_prefix
from perdure_gate.cards.patterns import Matcher, Pattern, Sample, TooIntricate, Wild
from perdure_gate.quoting import quoted


class Reach(Enum):
    ALL = "all"
    SOME = "some"
    NONE = "none"


class Wallet:
    """It never changes, so agents with the same app and cards can share one.

    `initial` is what the manifest gives, whether or not that is still among `cards`. Only `explain`
    needs it, and without it takes the first cards for the manifest's.
    """

    def __init__(
        self, app: str, cards: Sequence[Card], initial: Sequence[Card] | None = None
    ) -> None:
        self.app = app
        self.cards = tuple(cards)
        self._initial = self.cards if initial is None else tuple(initial)
        held = list(_compile(app, self.cards))
        self._matcher = Matcher((each.grant.pattern, each) for each in held)
        self._on_files = [each for each in held if each.grant.kind == "filesystem"]
        self._capped = [index for index, card in enumerate(cards) if card.upper_bound.positive]

    def allows(self, request: Request) -> bool:
        """A request that makes no sense, such as one for a relative path, is denied."""
        decision = self._decide(request)
        return decision is not None and decision.allowed

    def upper_bound_allows(self, request: Request) -> bool:
        """For authority that the manifest gives to a tool, which needs no lower bound."""
        decision = self._decide(request)
        return decision is not None and decision.within_bounds

    def upper_bound_excludes(self, hosts: str) -> bool:
        """Whether no connection at all is left of `hosts`, an entry in a tool's `network`."""
        decisions = self._survey(("network", "connect", *host_pattern(hosts)))
        try:
            return not any(decision.within_bounds for decision in decisions)
        except TooIntricate:
            return False

    def explain(self, request: Request, who: str, agent_type: str) -> str:
        """Why `who` is denied the request, and what to change in the manifest to allow it."""
        denial = Denial(request, who, self.app, agent_type, origins(self.cards, self._initial))
        return denial.text(self._decide(request))

    def reach(self, verb: str, folder: str) -> Reach:
        """How far `verb` is allowed on `folder` itself and all that could ever lie under it.

        The answer is exact, unless the patterns are too intricate to survey. It is then SOME.
        """
        segments = Request("filesystem", verb, folder).segments()
        if segments is None:
            return Reach.NONE
        answers = set()
        try:
            for decision in self._survey((*segments, Wild.MANY)):
                answers.add(decision.allowed)
                if len(answers) == 2:
                    return Reach.SOME
        except TooIntricate:
            return Reach.SOME
        return Reach.ALL if True in answers else Reach.NONE

    def roots(self) -> list[str]:
        """The folders at which the lower bounds' positives begin, sorted. "/" may be one.

        A grant with no wildcard may name a file, so it begins at the folder that holds it.
        """
        targets = (h.grant.target for h in self._on_files if h.place is Place.LOWER_POSITIVE)
        return sorted({_root(target) for target in targets})

    def named_paths(self) -> list[str]:
        """What each filesystem grant spells before its first wildcard, sorted."""
        return sorted({literal_prefix(held.grant.target) for held in self._on_files})

    def survey(self, pattern: Pattern) -> Iterator[tuple[Sample, list[Held]]]:
        """A sample of each kind of request that fits `pattern`, with the grants that cover it."""
        return self._matcher.survey(pattern)

    def _decide(self, request: Request) -> Decision | None:
        segments = request.segments()
        return None if segments is None else decide(self._matcher.match(segments), self._capped)

    def _survey(self, pattern: Pattern) -> Iterator[Decision]:
        return (decide(covering, self._capped) for _, covering in self.survey(pattern))


def _compile(app: str, cards: Sequence[Card]) -> Iterator[Held]:
    for index, card in enumerate(cards):
        for place, texts in lists_of(card):
            for text in texts:
                try:
                    yield Held(index, place, parse_grant(text, app))
                except Refusal as refusal:
                    detail = f"The grant {quoted(text)} cannot be used. {refusal.detail}"
                    raise Refusal(refusal.code, detail) from None


def _root(target: Pattern) -> str:
    prefix = literal_prefix(target)
    return prefix if Wild.ONE in target or Wild.MANY in target else posixpath.dirname(prefix)
