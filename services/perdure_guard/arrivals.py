"""The calls that were seen lately, so that one which arrives by two routes counts once.

Cursor, Copilot and Devin also run Claude Code's hooks, and Cursor has two events for one call. For
a call that goes on to the MCP path, see `gate.handover`.
"""

import asyncio
import hashlib
import json
import re
import time
from dataclasses import dataclass, field

from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool
from perdure_contracts.rules import Verdict
from perdure_guard.decisions import Decision
from perdure_guard.recent import Recent

MCP_ROUTE = "mcp"
_ESSENCE = {"shell": "command", "read": "file_path"}
"""The one argument on which a client's events agree."""


@dataclass
class Arrival:
    tool: Tool
    session: str
    routes: set[str]
    decision: Decision | None = None
    decided_at: float = 0.0
    settled: asyncio.Event = field(default_factory=asyncio.Event)


def key_of(call: Call) -> str:
    """The MCP path knows neither the hook's session nor its spelling of the tool."""
    scope = call.client if call.tool.kind == "mcp" else call.session.id
    name = _ESSENCE.get(call.tool.kind)
    essence = call.args.get(name, call.args) if name else call.args
    text = json.dumps([scope, call.tool.kind, essence], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


class Arrivals:
    def __init__(self) -> None:
        self._calls: Recent[str, Arrival] = Recent(limits.GUARD_RECENT_CALLS)
        self._by_id: Recent[str, Decision] = Recent(limits.GUARD_RECENT_CALLS)
        self._results: Recent[str, tuple[Verdict, str]] = Recent(limits.GUARD_RECENT_CALLS)

    def add(self, key: str, call: Call, route: str) -> Arrival:
        arrival = self._calls[key] = Arrival(call.tool, call.session.id, {route})
        return arrival

    def settle(self, arrival: Arrival, decision: Decision | None) -> None:
        arrival.decision, arrival.decided_at = decision, time.monotonic()
        arrival.settled.set()
        if decision:
            self._by_id[decision.ticket.call_id] = decision

    def twin(self, key: str, call: Call, route: str) -> Arrival | None:
        """The same call, if it came by another route. By the same route it is a new one."""
        first = self._calls.get(key)
        if first is None or route in first.routes:
            return None
        if call.session.id != first.session:
            return None
        if call.tool.kind == "mcp" and not _is_same(first.tool, call.tool):
            return None
        age = time.monotonic() - first.decided_at
        if first.settled.is_set() and age > limits.GUARD_TWIN_SECONDS:
            return None
        first.routes.add(route)
        return first

    def decision(self, key: str, call_id: str) -> Decision | None:
        """Where the client gives no id, that of the last call like it."""
        last = self._calls[key].decision if key in self._calls else None
        return self._by_id.get(call_id, last)

    def is_news(self, call_id: str, verdict: Verdict, route: str) -> bool:
        """Whether a result is not in the record yet, or this verdict on it says more."""
        earlier, first_route = self._results.get(call_id, (None, route))
        self._results[call_id] = verdict, first_route
        # A hook reports a result once, so a second is that of another call like it. An MCP client
        # may fetch a task's result again and again.
        is_another = route == first_route != MCP_ROUTE
        return earlier is None or is_another or not set(verdict.rules) <= set(earlier.rules)


def _is_same(by_hook: Tool, tool: Tool) -> bool:
    """Clients respell the names, and Cursor leaves the server's out."""
    names = (by_hook.server + by_hook.name, (tool.server if by_hook.server else "") + tool.name)
    return len({re.sub(r"[\W_]", "", name) for name in names}) == 1
