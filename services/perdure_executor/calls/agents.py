"""A call to another agent: sent until the callee's log has it, under a key that drops repeats.

A quick answer comes back on the request. For a slow one the caller logs a `wait`, and so may leave
memory: the callee nudges it when it has finished, and a timer covers a nudge that is lost.
"""

import contextlib
import hashlib

from perdure_bus.patience import Patience, is_passing
from perdure_contracts import executor_api as api
from perdure_contracts import limits, traces
from perdure_contracts.base import SECOND, now
from perdure_contracts.entries import Attempt, Lend, Target
from perdure_contracts.holdings import HeldCard
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Code, Refusal
from perdure_executor.calls.context import CallContext
from perdure_executor.calls.gate import Gate
from perdure_gate.cards import Request, derive
from perdure_replay import attempts, holdings, judged_as
from perdure_replay.cycles import Edge, deadlock, find_cycle

QUICK_SECONDS = 0.5
"""How long a caller waits on its request. Whoever takes half of that nudges its caller."""

_LEAST_WAIT, _LONGEST_WAIT = 5 * SECOND, 3600 * SECOND
_NOT_NOW = (Code.HALTED, Code.OVERLOADED)
"""The caller waits these out of memory. In it, callers could fill the room that callees need."""
_KEY_WINDOW = limits.KEY_DAYS * 86400 * SECOND


async def call_agent(context: CallContext) -> Result:
    target = context.call.start.target
    assert target
    try:
        return await _AgentCall(context, target).run()
    except Refusal as refusal:
        if refusal.code is Code.FORBIDDEN:
            return Result.failed("denied", "Denied", refusal.detail)
        if is_passing(refusal):
            raise  # This copy of the caller has ended.
        return Result.failed("error", "Refused", refusal.detail)


class _AgentCall:
    def __init__(self, context: CallContext, target: Target) -> None:
        self._context = context
        self._node = context.caller.node
        self._journal = context.journal
        self._start = context.call.start
        self._target = target
        self._callee = AgentId.parse(target.agent)
        self._key = context.idempotency_key
        self._ephemeral_at: str | None = None
        # After the window the callee may have forgotten the key, and would take a repeat for new.
        is_old = context.tried and now() - self._start.at > _KEY_WINDOW
        self._accepted = context.call.admitted or is_old

    async def run(self) -> Result:
        tool = judged_as.agent(self._target)
        gate = Gate(self._context, tool, await self._journal.text(self._start.args))
        while True:
            if not self._accepted and (refusal := await self._refusal(gate)):
                return refusal
            self._context.nudged.clear()
            await self._journal.committed()
            try:
                progress = await Patience(when=self._is_worth_repeating)(self._ask)
            except Refusal as error:
                if error.code is Code.NOT_FOUND and self._accepted:
                    return attempts.unknown(f"{self._callee} no longer has the invocation")
                if error.code not in _NOT_NOW or not self._journal.durable:
                    raise
                progress = None
            if result := progress and self._result(progress):
                return await gate.screen(result) if self._start.via == "agent" else result
            if failure := await self._cycle():
                return failure
            if progress is None or progress.index is not None:  # An ephemeral callee keeps nothing.
                await self._wait()

    def _is_worth_repeating(self, error: BaseException) -> bool:
        code = error.code if isinstance(error, Refusal) else None
        if code is Code.OVERLOADED:
            return not self._journal.durable
        return is_passing(error) or code is Code.INTERNAL

    async def _refusal(self, gate: Gate) -> Result | None:
        callee = self._callee
        request = Request("agent", "invoke", self._target.method, f"{callee.app}/{callee.type}")
        if refusal := self._context.refusal(request, may_have_run=self._context.tried):
            return refusal
        return await gate.let_through(may_have_run=self._context.tried)

    async def _ask(self) -> api.Progress:
        wait = QUICK_SECONDS if self._start.via == "agent" else 0
        callee, ask = self._callee, self._node.roster.ask
        if self._accepted:
            request = api.AwaitRequest(agent=str(callee), key=self._key, wait=wait)
            if executor := self._ephemeral_at:
                seconds = wait + self._node.settings.drain_seconds + limits.REQUEST_SECONDS
                with contextlib.suppress(Refusal):  # Then it is for the shard's owner to say.
                    return await self._node.roster.ask_one(executor, api.AWAIT, request, seconds)
            return await ask(callee, api.AWAIT, request, wait)
        async with self._context.traffic.lending if self._target.card else contextlib.nullcontext():
            invoke = await self._request(wait)
            if not self._context.call.attempts:
                self._journal.add(Attempt(start=self._start.index, number=1))
                await self._journal.committed()
            self._context.tried = True
            progress = await ask(callee, api.INVOKE, invoke, wait)
        self._accepted, self._ephemeral_at = True, progress.executor
        return progress

    async def _request(self, wait: float) -> api.InvokeRequest:
        caller, running = str(self._journal.agent), self._journal.state.running
        args = await self._journal.text(self._start.args)
        return api.InvokeRequest(
            agent=str(self._callee),
            key=self._key,
            wait=wait,
            method=self._target.method,
            args=await self._node.storage.blobs.payload(args),
            caller=caller,
            detached=self._start.via == "send",
            awaited=(self._start.via == "agent" and self._journal.durable) or None,
            at=self._target.at,
            traceparent=traces.traceparent(caller, running, self._start.index) if running else None,
            card=await self._lend(self._target.card) if self._target.card else None,
        )

    async def _lend(self, grants: tuple[str, ...]) -> HeldCard:
        journal, state = self._journal, self._journal.state
        if self._callee.app != journal.agent.app or not journal.durable:
            raise Refusal(
                Code.FORBIDDEN, "Only a durable agent passes on cards, within its own app."
            )
        initial = self._context.caller.deployment.wallet(journal.agent.type).cards
        names = [name for name, _ in holdings.in_force(initial, state.holdings)]
        card, positions = derive(self._context.wallet, grants)
        parents = tuple(sorted({names[position] for position in positions}))
        identity = f"{journal.agent} {state.born} {self._callee} {parents} {card.model_dump_json()}"
        card_id = hashlib.sha256(identity.encode()).hexdigest()[:16]
        if card_id not in state.holdings.loans:
            journal.add(Lend(id=card_id, to=str(self._callee), parents=parents))
        await journal.committed()
        return HeldCard(id=card_id, card=card, by=str(journal.agent), derived=True)

    def _result(self, progress: api.Progress) -> Result | None:
        if self._start.via == "send":
            return Result.ok(f'"{self._key}"')
        if (result := progress.finished) and result.error:
            return Result(outcome="error", error=result.error)
        return result

    async def _cycle(self) -> Result | None:
        if self._start.via != "agent":
            return None
        caller = str(self._journal.agent)
        cycle = await find_cycle(
            self._waits, caller, (str(self._callee), self._key, self._start.at)
        )
        if cycle is None:
            return None
        # It is still in the callee's queue, and must not run once the caller has been told no.
        result = deadlock(caller, cycle)
        cancel = api.CancelRequest(
            agent=str(self._callee), key=self._key, by=caller, error=result.error
        )
        with contextlib.suppress(Refusal):
            await self._node.roster.ask(self._callee, api.CANCEL, cancel)
        return result

    async def _waits(self, agent: str, key: str) -> list[Edge]:
        try:
            request = api.AwaitRequest(agent=agent, key=key)
            return (await self._node.roster.ask(AgentId.parse(agent), api.WAITS, request)).calls
        except Refusal:
            return []  # It cannot say now. The caller looks again when it next wakes.

    async def _wait(self) -> None:
        if not self._journal.durable:  # Nobody could nudge it.
            return
        until = self._context.call.retry_at
        if until is None or until <= now() or self._context.call.admitted != self._accepted:
            until = now() + min(max(now() - self._start.at, _LEAST_WAIT), _LONGEST_WAIT)
        await self._context.wait(until, accepted=self._accepted)
