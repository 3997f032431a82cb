"""The executors' gate, with the test's rules, secrets and rulings behind it."""

from perdure.testing._context import CallContext
from perdure_contracts.base import Instant
from perdure_contracts.calls import Call, Tool
from perdure_contracts.entries import Held
from perdure_contracts.margins import Judgement
from perdure_contracts.payloads import Payload
from perdure_contracts.policy import Lockdown
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_replay.gate import BaseGate

_PLACEHOLDER_KEY = "perdure.testing"


class Gate(BaseGate):
    def __init__(self, context: CallContext, tool: Tool, args: str) -> None:
        super().__init__(context, tool, args)
        self._context = context
        self._world = context.caller.world

    def _now(self) -> Instant:
        return self._world.loop.clock

    async def _text(self, payload: Payload) -> str:
        return str(payload)

    async def _policy(self) -> Policy:
        return self._world.policy

    async def _redactor(self, *, current: bool = True) -> Redactor:
        return Redactor(_PLACEHOLDER_KEY, secrets=self._world.fakes.secrets.values())

    def _scorer(self) -> None:
        """No model runs here."""

    async def _lock_down(self, lockdown: Lockdown) -> None:
        self._world.policy.apply(lockdown)

    async def _wait_out(self, hold: Held, call: Call, args: str) -> None:
        caller, held = self._context.caller, self._context.call
        caller.world.held[hold.id] = self.tool.name, args
        await caller.until(lambda: held.hold is not hold or held.denial)

    def _gloss(self, judgement: Judgement) -> None:
        """Nothing is recorded here."""
