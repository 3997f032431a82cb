"""Calls that wait for a decider, and what the reviewer service answers about them."""

import hashlib
import json
from typing import Any, Literal

from pydantic import Field, JsonValue

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.calls import Call
from perdure_contracts.endpoints import Endpoint, Nothing
from perdure_contracts.http import Timestamp
from perdure_contracts.payloads import Payload
from perdure_contracts.rules import Ask, OnTimeout, Ruling, Terms

ID = r"^[0-9a-z]{1,64}(-[1-9][0-9]{0,8})?$"
"""A hold's id. For a call without a key it ends in a round, since the call may be held again."""
CHANGED = "holds.changed."
"""With the rest of its subject, where the stream announces each `HoldEvent`, headers only."""
WEBHOOK_CONSUMER = "webhook"
"""The durable consumer of the events that the webhook has yet to announce."""
REVIEWER_APP = "perdure-reviewer"
"""The reviewer agent's app. The service deploys it, and only admins may touch its agents."""

State = Literal["pending", "reviewing", "approved", "denied"]


def hold_id(call: Call, key: str) -> str:
    """The same for every attempt of one call, and for no call with other arguments."""
    who = [call.source, call.machine.name, call.session.id, key]
    what = [call.tool.server, call.tool.name, call.cwd, call.args]
    return hashlib.sha256(json.dumps([who, what], sort_keys=True).encode()).hexdigest()[:20]


class HoldRequest(Contract):
    id: str = Field(pattern=r"^[0-9a-z]{1,64}$")
    call: Call
    """Without its arguments, which may be too large for a message."""
    args: Payload
    credential: str
    """Who made the call, and so may not approve it: `agent:<id>`, or `token:<name>`."""
    terms: Terms
    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)
    """Seconds to wait for a ruling before answering that there is none."""
    waiter: str = Field(default="", max_length=limits.KEY_CHARS)
    """Needed for every source but `agent`: the same on each request of one call, and on no other
    call's. An approval goes to one waiter."""
    joined: str | None = Field(default=None, pattern=ID)
    """For a waiter: the `id` in the last answer, so that it hears a refusal that others heard."""


class HoldState(Contract):
    id: str
    ruling: Ruling | None = None


class HoldId(Contract):
    id: str = Field(pattern=ID)


class Hold(Contract):
    id: str
    call: Call
    """Without its arguments."""
    args: Payload
    credential: str
    terms: Terms
    opened_at: Instant
    review: str | None = None
    """The name of the reviewer agent that is asked, and the key of its invocation."""
    passed: str | None = None
    """Why the reviewer agent has left it to a person."""
    ruling: Ruling | None = None
    ruled_at: Instant | None = None
    delivered_to: str | None = None
    """The waiter that has had the ruling."""

    @property
    def is_under_review(self) -> bool:
        return self.review is not None and self.passed is None and self.ruling is None

    @property
    def state(self) -> State:
        if self.ruling:
            return "approved" if self.ruling.approved else "denied"
        return "reviewing" if self.is_under_review else "pending"


EventKind = Literal["opened", "passed", "ruled", "delivered"]


class HoldEvent(Contract):
    """In the `HOLDS` stream. A hold that was refused as it was opened has only its `ruled`."""

    version: Literal[1] = 1
    kind: EventKind
    at: Instant
    hold: Hold
    """As the event leaves it."""


class Note(Contract):
    note: str = Field(default="", max_length=limits.HOLD_NOTE_CHARS)


class Decision(HoldId, Note):
    approved: bool
    by: str
    """The name of the token that decides."""


class HoldQuery(Contract):
    state: Literal["pending", "decided"] = "pending"
    cursor: str = Field(default="", pattern=r"^[0-9]{0,18}$")
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class HoldPage(Contract):
    holds: list[Hold]
    cursor: str | None


class HoldSummary(Contract):
    """A hold as the HTTP API lists it."""

    id: str
    state: State
    call: dict[str, Any]
    """A `Call` without `args`."""
    preview: str
    """The arguments' JSON text, cut in the middle if it is long."""
    credential: str
    asks: tuple[Ask, ...]
    revision: int
    opened_at: Timestamp
    until: Timestamp
    on_timeout: OnTimeout
    passed: str | None
    ruling: Ruling | None
    ruled_at: Timestamp | None


class HoldView(HoldSummary):
    args: JsonValue
    """The arguments, whole: an object, or else their text, if that is not strict JSON."""


class HoldList(Contract):
    holds: list[HoldSummary]
    cursor: str | None


OPEN = Endpoint("holds.open", HoldRequest, HoldState, "Hold a call, or join its hold.")
WITHDRAW = Endpoint("holds.withdraw", HoldId, Nothing, "Say that a call no longer waits.")
FOR_ENFORCEMENT_POINTS: tuple[Endpoint[Any, Any], ...] = (OPEN, WITHDRAW)

LIST = Endpoint("holds.list", HoldQuery, HoldPage, "List pending or decided holds.")
SHOW = Endpoint("holds.show", HoldId, Hold, "Show a hold.")
DECIDE = Endpoint("holds.decide", Decision, Hold, "Approve or deny a held call.")
ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (*FOR_ENFORCEMENT_POINTS, LIST, SHOW, DECIDE)
