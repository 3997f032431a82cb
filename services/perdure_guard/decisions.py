"""What the guard's gate answers."""

from typing import Any, Literal, Protocol

from perdure_contracts.base import Contract
from perdure_contracts.calls import Call
from perdure_contracts.record import Event
from perdure_contracts.rules import Verdict

Outcome = Literal["allow", "prompt", "refuse"]


class Ticket(Contract):
    """Ties a result to its call."""

    call_id: str
    session: str
    """As rules and the record know it."""
    labels: tuple[str, ...] = ()
    """Those from before the call: a label is never held against the call that earned it."""
    verdict: Verdict


class Decision(Contract):
    outcome: Outcome
    """`prompt` leaves it to the user, and is given only to a caller that said it can ask them."""
    reason: str = ""
    """For the agent, or for the prompt."""
    ticket: Ticket
    restricted: bool = False
    """Whether the session may make only safe calls."""


class Screened(Contract):
    outcome: Literal["kept", "redacted", "withheld"] = "kept"
    value: Any = None
    """If it was redacted, what the agent may read."""
    reason: str = ""
    """If it is withheld, what the agent is told instead."""
    verdict: Verdict | None = None


class Gating(Protocol):
    """A call comes with its client's own id for the session. The gate fills in who is calling."""

    async def judge(
        self, call: Call, *, patience: float, answered: Ticket | None = None
    ) -> Decision:
        """`patience` is how many seconds the call can be held.

        `answered` is for a further round of a call that was allowed: its asks are not asked again.
        """

    async def screen(
        self, call: Call, ticket: Ticket, result: Any, *, failed: bool = False
    ) -> Screened:
        """`result` is a JSON value."""

    async def note(self, event: Event) -> None:
        """Redacts an event, and records it."""
