"""The decision, given the grants that cover a request."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from perdure_gate.cards.grants import Grant, Place


class Held(NamedTuple):
    """A grant, and where it stands in a wallet."""

    card: int
    place: Place
    grant: Grant


class Decision(NamedTuple):
    granted: bool
    """Some lower bound has a positive that covers the request, and no negative that does."""
    withheld: list[Held]
    """The lower bounds' negatives that cover it."""
    forbidden: list[Held]
    """The upper bounds' negatives that cover it."""
    outside: list[int]
    """The cards whose upper bound has positives, none of which covers it."""

    @property
    def within_bounds(self) -> bool:
        return not self.forbidden and not self.outside

    @property
    def allowed(self) -> bool:
        return self.granted and self.within_bounds


def decide(covering: Iterable[Held], capped: Sequence[int]) -> Decision:
    """`capped` are the cards whose upper bound has any positive, of whatever class."""
    granting, inside, withheld, forbidden = set(), set(), [], []
    for held in covering:
        if held.place is Place.LOWER_POSITIVE:
            granting.add(held.card)
        elif held.place is Place.UPPER_POSITIVE:
            inside.add(held.card)
        elif held.place is Place.LOWER_NEGATIVE:
            withheld.append(held)
        else:
            forbidden.append(held)
    for held in withheld:
        granting.discard(held.card)
    return Decision(bool(granting), withheld, forbidden, [c for c in capped if c not in inside])
