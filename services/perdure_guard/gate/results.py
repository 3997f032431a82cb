"""From a tool's result to what the agent may read of it."""

from dataclasses import dataclass
from typing import Any

from perdure_contracts.calls import Call
from perdure_contracts.record import Event
from perdure_contracts.rules import Verdict
from perdure_gate import screening
from perdure_guard import weight
from perdure_guard.arrivals import MCP_ROUTE, Arrivals
from perdure_guard.decisions import Screened, Ticket
from perdure_guard.gate import verdicts
from perdure_guard.gate.callers import Callers
from perdure_guard.gate.handover import Handover
from perdure_guard.inbox import Inbox
from perdure_guard.workspace import Workspace


@dataclass
class Results:
    workspace: Workspace
    callers: Callers
    inbox: Inbox
    arrivals: Arrivals
    handover: Handover

    async def screen(
        self,
        call: Call,
        ticket: Ticket,
        result: Any,
        *,
        failed: bool = False,
        can_change: bool = True,
        route: str = MCP_ROUTE,
    ) -> Screened:
        policy = await self.workspace.policy()
        call = self.callers.stamped(call, ticket.session, ticket.labels)
        # A call with no tool is one that has been forgotten, and its verdict with it.
        redact = ticket.verdict.redact or (not call.tool.name and policy.may_redact_by_call)
        found = await screening.screen(
            policy,
            call,
            result,
            self.workspace.redactor(),
            redact=redact,
            scorer=self.workspace.score,
        )
        await self.callers.act_on(call, found.verdict)
        if await self._is_news(call, ticket.call_id, found.verdict, route):
            found.call.args = {}  # It is a copy, and the call's own event has them.
            event = Event.of_call(
                "result",
                found.call,
                call_id=ticket.call_id,
                verdict=found.verdict,
                outcome="error" if failed else "ok",
            )
            if found.fate != "kept":
                event.action = found.fate if can_change else "unchangeable"
            await self.inbox.put(event, heavy=weight.is_heavy(result))
        if found.fate == "withheld":
            why = verdicts.explain(found.verdict)
            reason = f"perdure: The tool has run, and its result is withheld. {why}"
            return Screened(outcome="withheld", reason=reason, verdict=found.verdict)
        if found.fate == "kept":
            return Screened(verdict=found.verdict)
        return Screened(outcome="redacted", value=found.value, verdict=found.verdict)

    async def _is_news(self, call: Call, call_id: str, verdict: Verdict, route: str) -> bool:
        by_mcp = None
        if route == MCP_ROUTE:
            self.handover.offer_result(call_id, verdict)
        elif call.tool.kind == "mcp":
            by_mcp = self.handover.take_result(call_id)
        return await self.arrivals.is_news(call_id, verdict, route, by_mcp)
