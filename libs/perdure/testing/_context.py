"""What the runner of one call can reach."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from perdure.testing._resident import Resident
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards import Request
from perdure_replay.state import OpenCall


@dataclass
class CallContext:
    caller: Resident
    call: OpenCall
    inherited: bool
    """A copy of the agent that was killed logged the Start, and may have made an attempt."""
    changes: str | None = None

    @property
    def idempotency_key(self) -> str:
        return self.caller.state.idempotency_key(self.call.start)

    def check(self, request: Request) -> None:
        wallet, agent = self.caller.wallet, self.caller.agent
        if not wallet.allows(request):
            reason = wallet.explain(request, f"{agent.type}/{agent.name}", agent.type)
            raise Refusal(Code.FORBIDDEN, reason)

    @contextlib.contextmanager
    def attempting(self) -> Iterator[None]:
        """Round code that may wait for the real world."""
        self.caller.world.attempts += 1
        try:
            yield
        finally:
            self.caller.world.attempts -= 1
