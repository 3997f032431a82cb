"""Calls that wait for a decider, and what the reviewer service answers about them."""

import hashlib
import json
from typing import Any, Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.calls import Call
from perdure_contracts.endpoints import Endpoint, Nothing
from perdure_contracts.payloads import Payload
from perdure_contracts.rules import Ask, OnTimeout


def hold_id(call: Call, key: str) -> str:
    """The same for every attempt of one call, and for no call with other arguments."""
    who = [call.source, call.machine.name, call.session.id, key]
    what = [call.tool.server, call.tool.name, call.cwd, call.args]
    return hashlib.sha256(json.dumps([who, what], sort_keys=True).encode()).hexdigest()[:20]


class Terms(Contract):
    """Those of all the `ask` rules that matched, taken together."""

    asks: tuple[Ask, ...]
    revision: int
    until: Instant
    on_timeout: OnTimeout


class Ruling(Contract):
    """The first one on a hold stands."""

    approved: bool
    how: Literal["person", "reviewer", "timeout", "withdrawn"]
    by: str = ""
    note: str = ""


class HoldRequest(Contract):
    id: str
    call: Call
    """Without its arguments, which may be too large for a message."""
    args: Payload
    credential: str
    """Who made the call, and so may not approve it: `agent:<id>`, or `token:<name>`."""
    terms: Terms
    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)
    """Seconds to wait for a ruling before answering that there is none."""


class HoldState(Contract):
    id: str
    ruling: Ruling | None = None


class HoldId(Contract):
    id: str


OPEN = Endpoint("holds.open", HoldRequest, HoldState, "Hold a call, or join its hold.")
WITHDRAW = Endpoint("holds.withdraw", HoldId, Nothing, "Say that a call no longer waits.")
FOR_ENFORCEMENT_POINTS: tuple[Endpoint[Any, Any], ...] = (OPEN, WITHDRAW)
