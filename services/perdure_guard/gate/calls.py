"""From a call to its decision, by way of any hold."""

import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from perdure_contracts.base import now
from perdure_contracts.calls import Call
from perdure_contracts.record import Event
from perdure_contracts.rules import REFUSALS, Verdict
from perdure_gate.policy import Policy
from perdure_gate.terms import terms_of
from perdure_guard import weight
from perdure_guard.arrivals import MCP_ROUTE, Arrivals, key_of
from perdure_guard.decisions import Decision, Outcome, Ticket
from perdure_guard.gate import verdicts
from perdure_guard.gate.callers import Callers
from perdure_guard.gate.handover import Handover
from perdure_guard.holding import Holding
from perdure_guard.inbox import Inbox
from perdure_guard.workspace import Workspace


class Caller(NamedTuple):
    route: str = MCP_ROUTE
    """The way by which the call came. The same call by another way is not a new one."""
    call_id: str = ""
    """The client's own."""
    can_prompt: Callable[[], bool] = lambda: False
    retries: bool = False
    """Whether a held call is refused for now, and expected again. If not, it waits for anyone."""


WAITING = Caller()


@dataclass
class Calls:
    workspace: Workspace
    callers: Callers
    inbox: Inbox
    arrivals: Arrivals
    handover: Handover

    async def judge(
        self,
        call: Call,
        *,
        patience: float,
        answered: Ticket | None = None,
        caller: Caller = WAITING,
    ) -> Decision:
        until = time.monotonic() + patience
        if answered:
            call = self.callers.stamped(call, answered.session, answered.labels)
            return await self._decide(call, caller, until, answered)
        call = self.callers.stamped(call, self.callers.session_of(call.client, call.session.id))
        key = await weight.run(weight.is_heavy(call.args), key_of, call)
        if caller.route == MCP_ROUTE:
            return await self._by_mcp(call, key, caller, until)
        return await self._by_hook(call, key, caller, until)

    async def ticket_for(self, call: Call, call_id: str) -> Ticket:
        """For a hook, which has a call's result and no memory of the call."""
        call = self.callers.stamped(call, self.callers.session_of(call.client, call.session.id))
        key = await weight.run(weight.is_heavy(call.args), key_of, call)
        call_id = _call_id(call, call_id)
        decision = await self.arrivals.decision(key, call, call_id)
        if decision and decision.ticket.session == call.session.id:
            return decision.ticket
        policy = await self.workspace.policy()
        verdict = await weight.run(True, policy.judge, call)
        return self._decision("allow", call, call_id, verdict).ticket

    async def _by_hook(self, call: Call, key: str, caller: Caller, until: float) -> Decision:
        async with self.arrivals.of_call(key, call) as arrival:
            earlier = arrival.twin(call, caller.route)
            if earlier and await self._stands(earlier, call, caller):
                return earlier
            decision = await self._decide(call, caller, until)
            self.arrivals.settle(arrival, key, call, caller.route, decision)
        if call.tool.kind == "mcp":
            self.handover.offer(key, call.tool, decision)
        return decision

    async def _by_mcp(self, call: Call, key: str, caller: Caller, until: float) -> Decision:
        if earlier := self.handover.take(key, call.tool):
            # If the user was asked, they agreed, or the call would not have come this far.
            agreed = earlier.model_copy(update={"outcome": "allow"})
            if earlier.outcome != "refuse" and await self._stands(agreed, call, caller):
                return agreed
            call = self.callers.stamped(call, earlier.ticket.session)
        return await self._decide(call, caller, until)

    async def _stands(self, earlier: Decision, call: Call, caller: Caller) -> bool:
        """The first arrival's decision does, unless the rules find more in this one."""
        policy, ticket = await self.workspace.policy(), earlier.ticket
        if earlier.outcome == "refuse":
            return policy.revision == ticket.verdict.revision
        call = self.callers.stamped(call, ticket.session, ticket.labels)
        if verdicts.says_more(await self._verdict(policy, call), ticket.verdict):
            return False
        return earlier.outcome == "allow" or caller.can_prompt()

    async def _decide(
        self, call: Call, caller: Caller, until: float, answered: Ticket | None = None
    ) -> Decision:
        policy = await self.workspace.policy()
        verdict = await self._verdict(policy, call)
        if not self.inbox.admits_calls():
            verdict = verdicts.without_room(verdict)
        await self.callers.act_on(call, verdict)
        call_id = answered.call_id if answered else _call_id(call, caller.call_id)
        event = Event.of_call(
            "verdict" if answered else "call", call, call_id=call_id, verdict=verdict
        )
        heavy = weight.is_heavy(call.args)
        if verdict.action != "ask" or (
            answered and verdicts.is_answered(verdict, answered.verdict)
        ):
            is_refused = verdict.action in REFUSALS
            await self.inbox.put(event, heavy=heavy)
            return self._decision("refuse" if is_refused else "allow", call, call_id, verdict)
        if all(ask.decider == "user" for ask in verdict.asks) and caller.can_prompt():
            event.action = "prompted"
            await self.inbox.put(event, heavy=heavy)
            return self._decision("prompt", call, call_id, verdict)
        holding = Holding(self.workspace, call, terms_of(verdict, policy.settings, now()))
        try:
            await holding.ask()
        finally:
            event.action, event.text = holding.state, holding.fault
            event.hold = holding.id or ""
            await self.inbox.put(event, heavy=heavy)
        if not caller.retries or any(ask.decider == "reviewer" for ask in verdict.asks):
            await holding.wait(until, withdraw=not caller.retries)
        if not holding.is_approved:
            return self._decision("refuse", call, call_id, verdict, holding.explain())
        decision = self._decision("allow", call, call_id, verdict)
        # A newer rule, or containment, can still stop it.
        if await self._verdict(await self.workspace.policy(), call) != verdict:
            return await self._decide(call, caller, until, decision.ticket)
        return decision

    async def _verdict(self, policy: Policy, call: Call) -> Verdict:
        if measures := self.callers.standing(call.session.id).measures:
            own = Policy(self.workspace.how_to_lift)
            own.settings = policy.settings
            for measure in measures.values():
                own.apply(measure)
            if (verdict := own.judge(call)).contained:
                return verdict.model_copy(update={"revision": policy.revision})
        # Following a short shell command can take long too.
        is_heavy = call.tool.kind == "shell" or weight.is_heavy(call.args)
        return await weight.run(is_heavy and not policy.is_empty, policy.judge, call)

    def _decision(
        self, outcome: Outcome, call: Call, call_id: str, verdict: Verdict, more: str = ""
    ) -> Decision:
        session = call.session
        ticket = Ticket(call_id=call_id, session=session.id, labels=session.labels, verdict=verdict)
        measures = self.callers.standing(session.id).measures
        if verdict.action == "lockdown" and "lockdown" in measures:
            more = f"The session is locked down. {self.workspace.how_to_lift(measures['lockdown'])}"
        reason = "" if outcome == "allow" else f"perdure: {verdicts.explain(verdict)} {more}"
        return Decision(
            outcome=outcome, reason=reason.rstrip(), ticket=ticket, restricted=bool(measures)
        )


def _call_id(call: Call, own: str) -> str:
    """From the client's own, so that a result finds its call in any process."""
    if not own:
        return os.urandom(10).hex()
    return hashlib.sha256(f"{call.session.id} {own}".encode()).hexdigest()[:20]
