"""Entries about one invocation of a method: accepted, begun, finished."""

from typing import Literal

from perdure_contracts.base import Instant
from perdure_contracts.entries.base import BaseEntry, Command, Event
from perdure_contracts.payloads import Failure, Payload, Result


class Invoke(BaseEntry):
    """An invocation is accepted, and takes its place in the queue."""

    PAYLOADS = ("args",)

    kind: Literal["invoke"] = "invoke"
    key: str
    """The idempotency key, which is also how callers name the invocation."""
    method: str
    args: Payload
    """After validation, with defaults filled in."""
    digest: str
    """Of the method and the arguments as they were sent, to tell a retry from a reused key."""
    caller: str
    """A token's name, or the calling agent's id."""
    awaited: bool | None = None
    """Set if the calling agent waits for the result, and should be told when there is one."""
    traceparent: str | None = None
    schedule: str | None = None
    """The id of the schedule that fell due."""
    next: Instant | None = None
    """When that schedule is due again."""


class Begin(Event):
    kind: Literal["begin"] = "begin"
    invocation: int
    """The index of the `invoke` entry."""


class Finish(Result, Command):
    PAYLOADS = ("result",)

    kind: Literal["finish"] = "finish"
    invocation: int = 0


class Cancel(BaseEntry):
    """A queued invocation ends here, as cancelled. A running one gets an `abort`."""

    kind: Literal["cancel"] = "cancel"
    invocation: int
    by: str
    error: Failure | None = None
    """What a queued one ends with, so that a caller who asks again hears the same."""


class Abort(Event):
    """The running method gets `asyncio.CancelledError`."""

    kind: Literal["abort"] = "abort"


class Schedule(BaseEntry):
    """An invocation for later, once or again and again. It replaces any with the same id."""

    PAYLOADS = ("args",)

    kind: Literal["schedule"] = "schedule"
    id: str
    method: str
    args: Payload
    digest: str
    caller: str
    next: Instant
    cron: str | None = None
    zone: str | None = None


class Unschedule(BaseEntry):
    kind: Literal["unschedule"] = "unschedule"
    id: str
    by: str


class Complete(BaseEntry):
    """A promise has its value, whether or not the agent awaits it yet."""

    PAYLOADS = ("value",)

    kind: Literal["complete"] = "complete"
    name: str
    value: Payload
    by: str
