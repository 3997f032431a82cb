"""Trying a draft of the rules on the record. The replies are also the bodies of the gateway's."""

from typing import Any

from pydantic import Field

from perdure_contracts.base import Contract, Instant
from perdure_contracts.calls import Source, Tool
from perdure_contracts.endpoints import Endpoint
from perdure_contracts.policy_api import RuleFile, Time
from perdure_contracts.rules import Action, Stage, Verdict

CURSOR = r"^[0-9a-f]{12}-[0-9a-f]{32}-[0-9]{1,12}$"
"""The replica that runs the backtest, the backtest, and the page."""


class Order(Contract):
    file: RuleFile
    since: Instant | None = None
    until: Instant | None = None
    """Not included."""


class Cursor(Contract):
    cursor: str = Field(pattern=CURSOR)

    @property
    def replica(self) -> str:
        return self.cursor.partition("-")[0]


class ChangedCall(Contract):
    index: int
    """Of the entry on which the draft first decides otherwise."""
    time: Time
    source: Source
    session: str
    call_id: str
    tool: Tool
    preview: str
    """The start of its redacted arguments, as JSON."""
    stage: Stage
    recorded: Verdict
    draft: Verdict
    hidden: list[str]
    """What the draft reads of it and the record lacks. If there is any, `draft` may be wrong."""


class Shift(Contract):
    stage: Stage
    recorded: Action
    draft: Action
    calls: int


class Interval(Contract):
    start: Time
    calls: int
    stricter: int
    looser: int
    changed: int
    """Also those that keep their action, and get other terms for a hold or another redaction."""


class BlindSpot(Contract):
    rule: str
    field: str
    """As a rule names it: `args.to`."""
    calls: int
    first: int
    """The index of the first such entry."""


class Summary(Contract):
    calls: int = 0
    changed: int = 0
    uncertain: int = 0
    """Calls, changed or not, whose verdict may depend on something that the record lacks."""
    shifts: list[Shift] = Field(default_factory=list)
    matches: dict[str, int] = Field(default_factory=dict)
    """For each rule of the draft, observed ones too, the calls that it matches."""
    blind_spots: list[BlindSpot] = Field(default_factory=list)
    interval_seconds: int = 0
    intervals: list[Interval] = Field(default_factory=list)
    """Oldest first. Those without a call are left out."""


class Page(Contract):
    changes: list[ChangedCall] = Field(default_factory=list)
    """Those that were found since the page before, in the record's order."""
    summary: Summary
    """Of all that has been read so far."""
    read: int = 0
    entries: int = 0
    """How many there are to read."""
    is_current: bool = True
    """False if the record had not caught up when the backtest began."""
    cursor: str | None = None
    """For the next page. The last has none."""


BEGIN = Endpoint("backtests.begin", Order, Page, "Begin to try a draft on the record.")
NEXT = Endpoint("backtests.next.{executor}", Cursor, Page, "Give a backtest's next page.")

ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (BEGIN, NEXT)
