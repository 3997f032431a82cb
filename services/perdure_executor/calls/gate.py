"""The gate, with the cluster's policy, secrets, models and holds behind it."""

import functools

from perdure_bus.models import injection_score
from perdure_contracts.base import Instant, now
from perdure_contracts.calls import Call, Tool
from perdure_contracts.entries import Held
from perdure_contracts.margins import Judgement
from perdure_contracts.payloads import Payload
from perdure_contracts.policy import Lockdown
from perdure_executor.calls import holding
from perdure_executor.calls.context import CallContext
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_gate.screening import Scorer
from perdure_replay.gate import BaseGate


class Gate(BaseGate):
    def __init__(self, context: CallContext, tool: Tool, args: str) -> None:
        super().__init__(context, tool, args)
        self._context = context
        self._node = context.caller.node

    def _now(self) -> Instant:
        return now()

    async def _text(self, payload: Payload) -> str:
        return await self._context.journal.text(payload)

    async def _policy(self) -> Policy:
        return await self._node.current_policy()

    async def _redactor(self, *, current: bool = True) -> Redactor:
        return await self._node.current_redactor() if current else self._node.redactors.last

    def _scorer(self) -> Scorer:
        return functools.partial(injection_score, self._node.nats)

    async def _lock_down(self, lockdown: Lockdown) -> None:
        await self._node.policy.lock_down(lockdown)

    async def _wait_out(self, hold: Held, call: Call, args: str) -> None:
        await holding.wait_out(self._context, hold, call, args)

    def _gloss(self, judgement: Judgement) -> None:
        self._context.journal.margin.judged(self._context.call.start.index, judgement)
