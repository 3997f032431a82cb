"""The cards that an agent has been given, and has given, since its manifest's."""

from pydantic import Field

from perdure_contracts.base import Contract
from perdure_contracts.manifest import Card

INITIAL = "initial"
"""The id of the cards that come from the manifest."""


class HeldCard(Contract):
    id: str
    card: Card
    by: str
    """A token's name, or the id of the agent that derived it."""
    derived: bool = False


class Loan(Contract):
    """A card that this agent derived for another."""

    id: str
    to: str
    parents: tuple[str, ...]


class Holdings(Contract):
    cards: tuple[HeldCard, ...] = ()
    revoked: tuple[str, ...] = ()
    loans: dict[str, Loan] = Field(default_factory=dict)
    """A loan with a revoked parent stays here until its holder has confirmed the revocation."""
