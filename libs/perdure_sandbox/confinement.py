"""What a worker is to be confined to, and who is told of what it then does."""

from pathlib import Path
from typing import Literal, Protocol

from perdure_contracts.base import Contract
from perdure_contracts.manifest import Card
from perdure_sandbox.layers import Layer


class Confinement(Contract):
    layers: frozenset[Layer]
    app: str
    agent_type: str
    cards: tuple[Card, ...]
    who: str
    """For messages: `ParcelAgent/p1`, or `The tool "knife"`."""
    role: Literal["agent", "tool"]
    code: Path
    """The revision's folder. The worker can only read it."""
    files: Path | None
    """The host's folder that holds this worker's copy of the agent's files, if it has any."""
    scratch: Path
    """An empty folder of this worker's own, for its mount points and a tool's TMPDIR."""
    network: tuple[str, ...] = ()
    """The hosts that a tool's own code may reach. With none, it has no sockets."""
    hidden: tuple[Path, ...] = ()
    """Folders that cannot be read even where they lie inside the Python installation."""
    memory_bytes: int


class Watcher(Protocol):
    """Called in the thread that is acting. What it does to files itself is not watched."""

    def touching(self, verb: str, path: str) -> None:
        """The card allows this use of one of the agent's files, which is next. Raise to veto it."""

    def denied(self, verb: str, resource: str, reason: str) -> None:
        """A PermissionError is about to be raised."""
