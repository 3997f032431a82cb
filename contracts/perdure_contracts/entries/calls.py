"""Entries about one call: a Start, any further attempts, and exactly one End."""

from typing import Literal

from perdure_contracts.base import Instant
from perdure_contracts.entries.base import BaseEntry, Command, Event
from perdure_contracts.payloads import Failure, Payload, Result


class Start(Command):
    """The agent calls a tool. This also stands for the first attempt."""

    PAYLOADS = ("args",)

    kind: Literal["start"] = "start"
    tool: str
    args: Payload


class Admit(BaseEntry):
    """The call has passed its middleware, so from here on the tool may have run."""

    kind: Literal["admit"] = "admit"
    start: int


class Setback(BaseEntry):
    """An attempt failed, and there will be another."""

    kind: Literal["setback"] = "setback"
    start: int
    cause: Literal["error", "crash"]
    error: Failure
    retry_at: Instant


class Attempt(BaseEntry):
    """The call is about to run again."""

    kind: Literal["attempt"] = "attempt"
    start: int
    number: int


class Abandon(Command):
    """The agent no longer waits for the call, so it is stopped. An End still follows."""

    kind: Literal["abandon"] = "abandon"
    start: int


class End(Result, Event):
    PAYLOADS = ("result", "changes")

    kind: Literal["end"] = "end"
    start: int
    changes: Payload | None = None
    """What the call did to the agent's files: a list of `files.Change`."""
