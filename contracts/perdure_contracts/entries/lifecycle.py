"""Entries about the agent as a whole."""

from typing import Literal

from perdure_contracts.base import Instant
from perdure_contracts.entries.base import BaseEntry, Event


class Create(Event):
    kind: Literal["create"] = "create"
    agent: str = ""
    """Its id. A fork is replayed under the name of the agent that it came from."""
    incarnation: str
    """Tells this agent from any other of its name. It seeds randomness and idempotency keys."""
    revision: str


class Claim(BaseEntry):
    """An executor has read the whole log, and writes it from here on."""

    kind: Literal["claim"] = "claim"
    executor: str


class Sleep(BaseEntry):
    """The agent only waits, with no call running, so it can leave memory."""

    kind: Literal["sleep"] = "sleep"
    until: Instant | None = None
    """When its earliest timer falls due."""


class Wake(Event):
    kind: Literal["wake"] = "wake"


class Crash(BaseEntry):
    """The agent's own code killed its worker."""

    kind: Literal["crash"] = "crash"
    reason: str


class Park(BaseEntry):
    """The agent runs no further until someone resumes it."""

    kind: Literal["park"] = "park"
    reason: str
    by: str | None = None
    """Who interrupted it. Nobody, if it kept killing its worker."""


class Resume(BaseEntry):
    kind: Literal["resume"] = "resume"
    by: str = ""


class Update(BaseEntry):
    """From here on the agent, and every replay of it, runs on this revision."""

    kind: Literal["update"] = "update"
    revision: str
    by: str
