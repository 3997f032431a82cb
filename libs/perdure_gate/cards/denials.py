"""What a denied agent is told: what it tried, what stood in the way, and what to change."""

from collections.abc import Sequence
from dataclasses import dataclass

from perdure_contracts.manifest import MANIFEST_FILE
from perdure_contracts.problems import Refusal
from perdure_gate.cards.decision import Decision, Held
from perdure_gate.cards.grants import Place, Request, parse_grant
from perdure_gate.cards.initial import Origin
from perdure_gate.cards.paths import path_segments
from perdure_gate.cards.patterns import Wild
from perdure_gate.quoting import quoted

_ACTIONS = {
    "filesystem": "{verb} {resource}",
    "network": "connect to {resource}",
    "env": "read the variable {resource}",
    "secret": "{verb} the secret {resource}",
    "tool": "call the tool {owner}",
    "agent": "call {resource} on {owner}",
}

# The default card follows these keys of the manifest.
_LISTS = {"tool": "tools", "env": "env"}

_SEE_CARDS = "`perdure card show` lists its cards, and who gave them."


@dataclass(frozen=True)
class Denial:
    request: Request
    who: str
    app: str
    agent_type: str
    origins: Sequence[Origin]

    def text(self, decision: Decision | None) -> str:
        kind, action = self.request.kind, in_words(self.request)
        if decision is None:
            return f"{self.who} may not {action}: that is not a valid request of the class {kind}."
        if decision.allowed:
            return f"{self.who} may {action}: its card allows it."
        return f"{self.who} may not {action}: {self._cause(decision)}"

    def _cause(self, decision: Decision) -> str:
        if decision.forbidden:
            return self._negative(_first(decision.forbidden))
        if decision.withheld and not decision.granted:
            return self._negative(_first(decision.withheld))
        if any(self.origins[card] is not Origin.WRITTEN for card in decision.outside):
            return f"it is outside the upper bound of a card that it was given.\n{_SEE_CARDS}"
        if decision.outside:
            places = [] if decision.granted else [Place.LOWER_POSITIVE]
            fix = self._add_grant(*places, Place.UPPER_POSITIVE)
            return f"its card's upper bound has positives, and none covers it.\n{fix}"
        if all(origin is Origin.OTHER for origin in self.origins):
            return f"its initial card was revoked, and no other grants it.\n{self._grant_anew()}"
        if Origin.DEFAULT in self.origins:
            return f"its card has no grant for it.\n{self._widen_default()}"
        return f"its card has no grant for it.\n{self._add_grant(Place.LOWER_POSITIVE)}"

    def _negative(self, held: Held) -> str:
        origin, grant = self.origins[held.card], quoted(held.grant.text)
        if origin is Origin.READ_ONLY_FILES:
            what = "is" if Wild.MANY in held.grant.target else "holds"
            return (
                f"it {what} a read-only file.\nTo allow it, give the file "
                f"`permissions: read-write` under {self._key('files')}."
            )
        if origin is Origin.WRITTEN:
            key = self._key(f"initialCard.{held.place}")
            return f"its card forbids it.\nThe negative is under {key}:\n  {grant}"
        return f"a card that it was given forbids it, in {held.place}:\n  {grant}\n{_SEE_CARDS}"

    def _widen_default(self) -> str:
        kind, _, resource, owner = self.request
        if kind in _LISTS:
            return f"To allow it, list {quoted(owner or resource)} under {self._key(_LISTS[kind])}."
        if kind == "filesystem":
            return f"Use a path under /workspace, or list the file under {self._key('files')}."
        return (
            f"{self._add_grant(Place.LOWER_POSITIVE)}\n"
            "An initialCard replaces the default card, so it must grant all that the agent needs."
        )

    def _grant_anew(self) -> str:
        return self._suggest("give it a card with `perdure card grant`, with the positive")

    def _add_grant(self, *places: Place) -> str:
        keys = f" and to agents.{self.agent_type}.".join(f"initialCard.{each}" for each in places)
        return self._suggest(f"add to {self._key(keys)}")

    def _suggest(self, how: str) -> str:
        request = self.request
        if request.kind == "filesystem":
            request = request._replace(
                resource="/" + "/".join(path_segments(request.resource) or ())
            )
        if not self._can_be_named(request):
            return "No grant can name it exactly, so only a wildcard could allow it."
        return f"To allow it, {how}:\n  {quoted(request.grant(self.app))}"

    def _can_be_named(self, request: Request) -> bool:
        """The agent chose the request's text, and must not get a wider grant suggested by it."""
        try:
            grant = parse_grant(request.grant(self.app), self.app)
        except Refusal:
            return False
        # A host without a port is granted on every port.
        pattern = tuple("" if segment is Wild.ONE else segment for segment in grant.pattern)
        return pattern == request.segments()

    def _key(self, key: str) -> str:
        return f"agents.{self.agent_type}.{key} in {MANIFEST_FILE}"


def in_words(request: Request) -> str:
    """What follows "may not"."""
    kind, verb, resource, owner = request
    template = _ACTIONS.get(kind, "{verb} {resource}")
    return template.format(verb=verb, resource=quoted(resource), owner=quoted(owner))


def _first(negatives: Sequence[Held]) -> Held:
    return min(negatives, key=lambda held: (held.card, held.grant.text))
