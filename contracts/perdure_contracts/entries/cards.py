"""Entries about the cards that an agent holds and passes on."""

from typing import Literal

from perdure_contracts.entries.base import BaseEntry
from perdure_contracts.holdings import HeldCard, Loan


class Grant(HeldCard, BaseEntry):
    kind: Literal["grant"] = "grant"


class Revoke(BaseEntry):
    kind: Literal["revoke"] = "revoke"
    id: str
    by: str


class Lend(Loan, BaseEntry):
    kind: Literal["lend"] = "lend"


class Recall(BaseEntry):
    """The holder of a lent card has logged its revocation."""

    kind: Literal["recall"] = "recall"
    id: str
