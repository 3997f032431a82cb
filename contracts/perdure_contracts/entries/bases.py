"""Entries that change where an agent's history comes from."""

from typing import Literal

from pydantic import Field

from perdure_contracts.base import Contract
from perdure_contracts.entries.base import BaseEntry, Event
from perdure_contracts.entries.invocations import Invoke, Schedule
from perdure_contracts.entries.lifecycle import Create
from perdure_contracts.holdings import Holdings
from perdure_contracts.payloads import Blob, Payload


class Kept(Contract):
    """All that the executor knows of an agent between two invocations."""

    version: Literal[1] = 1
    create: Create
    agent: str
    born: int
    incarnation: str
    revision: str
    queue: list[Invoke]
    schedules: list[Schedule]
    promises: dict[str, Payload]
    holdings: Holdings
    undone: list[tuple[int, int]]
    labels: tuple[str, ...] = ()


class Snapshot(Event):
    """A replay may begin here."""

    PAYLOADS = ("kept", "memory", "files")

    kind: Literal["snapshot"] = "snapshot"
    kept: Payload
    """A `Kept`."""
    memory: Payload
    """The agent's own state, which only a worker reads."""
    files: Payload | None = None
    """A list of `files.Change`, from the files that the manifest gives a new agent."""
    barrier: bool = False
    """The code changed here, so no earlier history can stand in for this snapshot."""


class Unsaved(BaseEntry):
    """A snapshot was due and could not be taken. The agent carries on without it."""

    kind: Literal["unsaved"] = "unsaved"
    reason: str


class Branch(Event):
    """History goes on from an earlier point, as a new incarnation.

    Calls that were open there come to `OutcomeUnknown`, and invocations that were queued there are
    dropped. One that was running goes on, and is known from here by this entry's index.
    """

    incarnation: str
    holdings: Holdings = Field(default_factory=Holdings)
    """Cards are as they are now, not as they were then."""
    key: str | None = None
    method: str | None = None
    """With `key`: the invocation that goes on, if any."""
    by: str
    request: str
    """The key of the request that asked for it, so that a retry does not do it again."""


class Revert(Branch):
    """The entries from `to` up to this one no longer count."""

    kind: Literal["revert"] = "revert"
    to: int


class Fork(Branch):
    """The first entry of an agent that begins as a copy of another."""

    PAYLOADS = ("inherited",)

    kind: Literal["fork"] = "fork"
    agent: str = ""
    source: str
    to: int
    """The first of the source's entries that was not copied."""
    revision: str
    inherited: Payload | None = None
    """The source's history, as a list of entries with the source's indexes."""
    blobs: list[Blob] = Field(default_factory=list)
    """Those that the inherited entries name."""


class Delete(BaseEntry):
    """A tombstone. A new agent of this name chains on from it."""

    kind: Literal["delete"] = "delete"
    by: str
