"""What the service and a backtest's worker say to each other."""

from perdure_contracts.backtests import Order, Page
from perdure_contracts.base import Contract
from perdure_contracts.problems import Problem


class Brief(Contract):
    order: Order
    revisions: dict[int, dict[str, str]]


class Reply(Contract):
    page: Page | None = None
    """Its `read` counts the lines of this run that were taken. The rest must be sent again."""
    problem: Problem | None = None
