"""How grants and revocations change the cards that an agent holds."""

from perdure_contracts.entries import Branch, Entry, Grant, Lend, Recall, Revoke
from perdure_contracts.holdings import INITIAL, HeldCard, Holdings, Loan
from perdure_contracts.manifest import Card


def after(holdings: Holdings, entry: Entry) -> Holdings:
    cards, revoked, loans = holdings.cards, holdings.revoked, holdings.loans
    match entry:
        case Branch():
            return entry.holdings
        case Grant():
            cards += (HeldCard(id=entry.id, card=entry.card, by=entry.by, derived=entry.derived),)
        case Revoke():
            cards = tuple(held for held in cards if held.id != entry.id)
            revoked += (entry.id,)
        case Lend():
            loans = loans | {entry.id: Loan(id=entry.id, to=entry.to, parents=entry.parents)}
        case Recall():
            loans = {name: loan for name, loan in loans.items() if name != entry.id}
    return Holdings(cards=cards, revoked=revoked, loans=loans)


def in_force(initial: tuple[Card, ...], holdings: Holdings) -> list[tuple[str, Card]]:
    """Each card with its id. Revoking the manifest's cards must not lift what they forbid."""
    if INITIAL in holdings.revoked:
        initial = tuple(Card(upperBound=card.upper_bound) for card in initial)
    return [*((INITIAL, card) for card in initial), *((h.id, h.card) for h in holdings.cards)]


def to_recall(holdings: Holdings) -> list[Loan]:
    revoked = set(holdings.revoked)
    return [loan for loan in holdings.loans.values() if revoked.intersection(loan.parents)]
