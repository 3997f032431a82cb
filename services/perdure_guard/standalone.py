"""A machine with no workspace: rules from a file, nobody to hold a call for, and its own record."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perdure_contracts.base import now
from perdure_contracts.calls import Call
from perdure_contracts.holds import HoldState
from perdure_contracts.models_api import Score
from perdure_contracts.policy import Containment
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record import Event
from perdure_contracts.rules import Terms
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_guard import stored
from perdure_guard.home import GuardHome
from perdure_guard.rules_file import RulesFile
from perdure_guard.sessions import how_the_user_lifts

if TYPE_CHECKING:
    from perdure_guard.gate import Gate
    from perdure_ledger.local import LocalLog


class Standalone:
    def __init__(self, home: GuardHome) -> None:
        self.machine = stored.machine_name(home)
        self._home = home
        self._rules = RulesFile(home)
        self._redactor = Redactor(stored.redaction_key(home))
        self._log: LocalLog | None = None

    async def policy(self) -> Policy:
        return await self._rules.current()

    def redactor(self) -> Redactor:
        return self._redactor

    async def hold(
        self, call: Call, terms: Terms, *, waiter: str, joined: str | None, wait: float
    ) -> HoldState:
        if all(ask.decider == "user" for ask in terms.asks):
            why = "The user cannot be asked from here."
        else:
            why = "It is for a team to decide, and this machine is enrolled in no workspace."
        raise Refusal(Code.UNAVAILABLE, f"{why} The user can do it by hand, or change the rule.")

    async def withdraw(self, hold: str) -> None:
        """It has opened none."""

    async def score(self, text: str, seconds: float) -> Score:
        return Score()

    def how_to_lift(self, containment: Containment) -> str:
        return how_the_user_lifts(containment.name)

    def may_lift(self, containment: Containment) -> bool:
        return True

    def keep(self, bodies: Sequence[dict[str, Any]]) -> None:
        self._opened().append(bodies)

    def newest(self, count: int) -> list[dict[str, Any]]:
        log = self._opened()
        return [entry.body for entry in log.read(max(0, log.state.size - count))]

    def close(self) -> None:
        if self._log:
            self._log.close()

    @contextlib.asynccontextmanager
    async def running(self, gate: "Gate") -> AsyncIterator[None]:
        with contextlib.closing(self):
            yield

    def describe(self) -> dict[str, Any]:
        return {"workspace": None, "rules_file": self._rules.path, "rules_fault": self._rules.fault}

    def _opened(self) -> "LocalLog":
        if self._log is None:
            from perdure_ledger.key_files import signer_at
            from perdure_ledger.local import LocalLog

            signer = signer_at(Path(self._home.record_key))
            self._home.write(self._home.public_key, f"{signer.public_key}\n".encode())
            first = Event(
                kind="key", action="enrolled", at=now(), source="guard", machine=self.machine
            )
            self._log = LocalLog(Path(self._home.record), signer, first.body())
        return self._log
