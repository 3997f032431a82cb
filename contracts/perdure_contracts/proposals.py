"""The rules that investigators propose, which wait for a person."""

from typing import Any, Literal

from pydantic import Field

from perdure_contracts.backtests import Page
from perdure_contracts.base import Contract
from perdure_contracts.endpoints import Endpoint
from perdure_contracts.oplog_api import PageRequest
from perdure_contracts.policy_api import Noted, RuleFile, Time
from perdure_contracts.rules import Stage

ID = r"^[0-9a-f]{20}$"

State = Literal["pending", "accepted", "dismissed"]


class ProposedRule(Contract):
    """It has no labels and no terms for a hold, so adding it can only tighten."""

    id: str
    when: str
    action: Literal["flag", "redact", "ask", "block"]
    reason: str = ""
    stage: Stage = "call"


class Proposal(Contract):
    """In the `WATCH` bucket, under `proposal.<id>`."""

    version: Literal[1] = 1
    id: str
    state: State = "pending"
    at: Time
    session: str
    flags: list[int]
    """The indexes of the flags that came with it."""
    rule: ProposedRule
    backtest: Page
    """Of the rules then in force with this one. It has the first calls that this one changes."""
    decided_by: str = ""
    decided_at: Time | None = None
    note: str = ""
    revision: int | None = None
    """Of the rules, once it is accepted."""


class ProposalQuery(PageRequest):
    state: State | None = None


class ProposalList(Contract):
    proposals: list[Proposal]
    cursor: str | None


class ProposalId(Contract):
    id: str = Field(pattern=ID)


class Draft(Contract):
    file: RuleFile
    """That of the rules in force, with the proposed rule at its end."""
    amends: int
    """Their revision."""


class Settlement(ProposalId, Noted):
    by: str
    revision: int | None = None
    """The revision that has the rule. Without one, the proposal is dismissed."""


LIST = Endpoint("proposals.list", ProposalQuery, ProposalList, "List proposed rules.")
SHOW = Endpoint("proposals.show", ProposalId, Proposal, "Show a proposed rule.")
DRAFT = Endpoint("proposals.draft", ProposalId, Draft, "Give the rule file with a proposed rule.")
SETTLE = Endpoint("proposals.settle", Settlement, Proposal, "Note what a person has decided.")

ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (LIST, SHOW, DRAFT, SETTLE)
