"""Entries about one invocation of a method: accepted, begun, finished."""

from typing import Literal

from perdure_contracts.entries.base import BaseEntry, Command, Event
from perdure_contracts.payloads import Payload, Result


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


class Begin(Event):
    kind: Literal["begin"] = "begin"
    invocation: int
    """The index of the `invoke` entry."""


class Finish(Result, Command):
    PAYLOADS = ("result",)

    kind: Literal["finish"] = "finish"
    invocation: int
