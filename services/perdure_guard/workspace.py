"""Where the gate's rules come from, and where its holds and events go."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Protocol

from perdure_contracts.calls import Call
from perdure_contracts.holds import HoldState
from perdure_contracts.models_api import Score
from perdure_contracts.policy import Containment
from perdure_contracts.rules import Terms
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_guard import stored
from perdure_guard.enrolled.folder import Enrolment, Folder
from perdure_guard.home import GuardHome

if TYPE_CHECKING:
    from perdure_guard.gate import Gate


class Workspace(Protocol):
    """A hook that finds the daemon down makes one too, so making one must need no network."""

    machine: str
    """This machine's name."""

    # In any process

    async def policy(self) -> Policy:
        """The last good one. It never waits for the network."""

    def redactor(self) -> Redactor:
        """As of the last `policy`."""

    async def hold(
        self, call: Call, terms: Terms, *, waiter: str, joined: str | None, wait: float
    ) -> HoldState:
        """As `HoldRequest` has it. A `Refusal` says why nobody can be asked."""

    async def withdraw(self, hold: str) -> None:
        """Never raises."""

    async def score(self, text: str, seconds: float) -> Score:
        """For prompt injection. It never raises."""

    def how_to_lift(self, containment: Containment) -> str:
        """A sentence, about a measure that this machine has put on one of its sessions."""

    def may_lift(self, containment: Containment) -> bool:
        """Whether the machine's own user may."""

    # Only under the daemon's lock

    def keep(self, bodies: Sequence[dict[str, Any]]) -> None:
        """Signs redacted events, and has them on disk when it returns. It is called in a thread."""

    def newest(self, count: int) -> list[dict[str, Any]]:
        """The last bodies that were kept, the oldest first."""

    def close(self) -> None:
        """Lets go of what those two opened."""

    def running(self, gate: "Gate") -> AbstractAsyncContextManager[None]:
        """Whatever it does in the background while the daemon serves. It closes at the end."""

    def describe(self) -> dict[str, Any]:
        """For `perdure guard status`."""


def workspace_of(home: GuardHome) -> Workspace:
    folder = Folder(home)
    if enrolment := stored.read(Enrolment, folder.enrolment):
        from perdure_guard.enrolled.workspace import Enrolled

        return Enrolled(folder, enrolment)
    from perdure_guard.standalone import Standalone

    return Standalone(home)
