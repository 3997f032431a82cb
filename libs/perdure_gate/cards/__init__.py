"""Cards: all that a durable agent may ever do. docs/cards.md has the grammar and the decision."""

from perdure_gate.cards.derive import check_card, derive
from perdure_gate.cards.grants import Request
from perdure_gate.cards.initial import initial_cards
from perdure_gate.cards.wallet import Reach, Wallet

__all__ = ["Reach", "Request", "Wallet", "check_card", "derive", "initial_cards"]
