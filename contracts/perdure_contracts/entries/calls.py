"""Entries about one call: a Start, any further attempts, and exactly one End."""

from typing import Literal

from perdure_contracts.base import Contract, Instant
from perdure_contracts.entries.base import BaseEntry, Command, Event
from perdure_contracts.payloads import Failure, Payload, Result

Via = Literal["tool", "http", "agent", "send", "promise", "webhook"]


class Target(Contract):
    """The other agent, in a call via "agent" (which waits for the result) or "send"."""

    agent: str
    method: str
    at: Instant | None = None
    card: tuple[str, ...] | None = None
    """Grants to pass on."""


class Start(Command):
    """The agent makes a call. This also stands for the first attempt."""

    PAYLOADS = ("args",)

    kind: Literal["start"] = "start"
    via: Via = "tool"
    tool: str
    """The tool's name, `Type.method` for another agent, or else the same as `via`."""
    args: Payload
    target: Target | None = None


class Wait(BaseEntry):
    """The other agent or a decider has not answered yet. With no nudge, ask again at `until`."""

    kind: Literal["wait"] = "wait"
    start: int
    until: Instant
    accepted: bool
    """Whether the other agent's log is known to have the invocation, or there was an `Admit`."""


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


class Defer(BaseEntry):
    """The call's first attempt was not made, so it has not run. An `attempt` will precede it."""

    kind: Literal["defer"] = "defer"
    start: int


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
