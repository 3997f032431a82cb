"""A hold's life. Each step takes a hold and a time, and gives the next event, if any. No I/O.

opened ──► passed ──► ruled ──► delivered
   └────────────────────▲       (only for a call without a key)
"""

from typing import Any

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant
from perdure_contracts.holds import Decision, EventKind, Hold, HoldEvent
from perdure_contracts.http import rfc3339
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Ruling
from perdure_reviewer.questions import Opinion

_NEVER_WAITED = "Its time was up before anybody could be asked."
_MAY_NOT_APPROVE = "The reviewer agent would approve, which the rules leave to a person."


def key_of(hold_id: str) -> str:
    """What all the holds of one call share."""
    return hold_id.partition("-")[0]


def round_of(hold_id: str) -> int:
    return int(hold_id.partition("-")[2] or 0)


def opened(hold: Hold, at: Instant) -> HoldEvent:
    if at >= hold.terms.until:
        return _ruled(hold, at, Ruling(approved=False, how="timeout", note=_NEVER_WAITED))
    return _event("opened", hold, at)


def timed_out(hold: Hold, at: Instant) -> HoldEvent | None:
    if hold.ruling or at < hold.terms.until:
        return None
    return _ruled(hold, at, Ruling(approved=hold.terms.on_timeout == "allow", how="timeout"))


def withdrawn(hold: Hold, at: Instant) -> HoldEvent | None:
    return None if hold.ruling else _ruled(hold, at, Ruling(approved=False, how="withdrawn"))


def decided(decision: Decision, hold: Hold, at: Instant) -> HoldEvent:
    if hold.ruling:
        raise Refusal(Code.CONFLICT, _already_ruled(hold, hold.ruling))
    if decision.approved and hold.credential == f"token:{decision.by}":
        raise Refusal(
            Code.FORBIDDEN,
            f'The token "{decision.by}" made the call in hold {hold.id}, and so may not approve '
            "it. Ask somebody else to, or deny it.",
        )
    ruling = Ruling(approved=decision.approved, how="person", by=decision.by, note=decision.note)
    return _ruled(hold, at, ruling)


def review_deadline(hold: Hold) -> Instant:
    """It leaves a person at least half of the wait."""
    half = (hold.terms.until - hold.opened_at) // 2
    return hold.opened_at + min(half, limits.REVIEW_SECONDS * SECOND)


def reviewed(opinion: Opinion, hold: Hold, at: Instant) -> HoldEvent | None:
    """The one place where a model's opinion can become a ruling."""
    if not hold.is_under_review:
        return None
    if opinion.decision == "pass":
        return _event("passed", hold, at, passed=opinion.reason)
    approved, asks = opinion.decision == "approve", hold.terms.asks
    if approved and not all(ask.decider == "reviewer" and ask.reviewer_may_approve for ask in asks):
        return _event("passed", hold, at, passed=f"{_MAY_NOT_APPROVE} {opinion.reason}")
    return _ruled(hold, at, Ruling(approved=approved, how="reviewer", note=opinion.reason))


def delivered(waiter: str, hold: Hold, at: Instant) -> HoldEvent | None:
    if hold.ruling is None or is_spent(hold, at):
        return None
    return _event("delivered", hold, at, delivered_to=waiter)


def is_spent(hold: Hold, at: Instant) -> bool:
    """Whether a call without a key, if it were made now, would need a hold of its own."""
    if hold.ruling is None or hold.ruled_at is None:
        return False
    good_until = hold.ruled_at + limits.RULING_SECONDS * SECOND
    if hold.ruling.approved:
        # A client that could not wait may come back at any time that the rule allowed for.
        good_until = max(good_until, hold.terms.until)
    return hold.delivered_to is not None or hold.ruling.how == "withdrawn" or at >= good_until


def _ruled(hold: Hold, at: Instant, ruling: Ruling) -> HoldEvent:
    return _event("ruled", hold, at, ruling=ruling, ruled_at=at)


def _event(kind: EventKind, hold: Hold, at: Instant, **changes: Any) -> HoldEvent:
    return HoldEvent(kind=kind, at=at, hold=hold.model_copy(update=changes))


def outcome(ruling: Ruling) -> str:
    """Completes the sentence "The call was ..."."""
    verb = "approved" if ruling.approved else "denied"
    return {
        "person": f'{verb} by "{ruling.by}"',
        "reviewer": f"{verb} by the reviewer agent",
        "timeout": f"{verb} when its time ran out",
        "withdrawn": "withdrawn by its caller",
    }[ruling.how]


def _already_ruled(hold: Hold, ruling: Ruling) -> str:
    return (
        f"The call in hold {hold.id} was {outcome(ruling)} at {rfc3339(hold.ruled_at or 0)}, "
        f"and the first ruling stands. See `perdure holds show {hold.id}`."
    )
