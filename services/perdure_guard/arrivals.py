"""The calls that were seen lately, so that one which arrives by two routes counts once.

Cursor, Copilot and Devin also run Claude Code's hooks; Cursor has two events for one call; and a
call to a wrapped MCP server passes the client's hook first.
"""

import asyncio
import hashlib
import json
import re
import time
from dataclasses import dataclass, field
from typing import TypeVar

from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool
from perdure_contracts.rules import Verdict
from perdure_guard.decisions import Decision

V = TypeVar("V")

MCP_ROUTE = "mcp"
_ESSENCE = {"shell": "command", "read": "file_path"}
"""The one argument on which a client's events agree."""


@dataclass
class Arrival:
    tool: Tool
    routes: set[str]
    decision: Decision | None = None
    decided_at: float = 0.0
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    def settle(self, decision: Decision | None) -> None:
        self.decision, self.decided_at = decision, time.monotonic()
        self.settled.set()


def key_of(call: Call) -> str:
    """The MCP path knows neither the hook's session nor its spelling of the tool."""
    scope = call.client if call.tool.kind == "mcp" else call.session.id
    essence = call.args.get(_ESSENCE.get(call.tool.kind, ""), call.args)
    text = json.dumps([scope, call.tool.kind, essence], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


class Arrivals:
    def __init__(self) -> None:
        self._calls: dict[str, Arrival] = {}
        self._results: dict[str, Verdict] = {}

    def add(self, key: str, call: Call, route: str) -> Arrival:
        arrival = Arrival(call.tool, {route})
        _keep(self._calls, key, arrival)
        return arrival

    def twin(self, key: str, call: Call, route: str) -> Arrival | None:
        """The same call, if it came by another route. By the same route it is a new one."""
        first = self._calls.get(key)
        if first is None or route in first.routes or MCP_ROUTE in first.routes:
            return None
        if call.tool.kind == "mcp" and not _is_same(first.tool, call.tool):
            return None
        # The user may be asked, by us or by the client, between the hook and the server.
        seconds = limits.GUARD_PROMPT_SECONDS if route == MCP_ROUTE else limits.GUARD_TWIN_SECONDS
        if first.settled.is_set() and time.monotonic() - first.decided_at > seconds:
            return None
        first.routes.add(route)
        return first

    def decision(self, key: str) -> Decision | None:
        return self._calls[key].decision if key in self._calls else None

    def is_news(self, call_id: str, verdict: Verdict) -> bool:
        """Whether this verdict on a result says more than the record has."""
        earlier = self._results.get(call_id)
        _keep(self._results, call_id, verdict)
        return earlier is None or not set(verdict.rules) <= set(earlier.rules)


def _is_same(by_hook: Tool, tool: Tool) -> bool:
    """Clients respell the names, and Cursor leaves the server's out."""
    names = (by_hook.server + by_hook.name, (tool.server if by_hook.server else "") + tool.name)
    return len({re.sub(r"[\W_]", "", name) for name in names}) == 1


def _keep(table: dict[str, V], key: str, value: V) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > limits.GUARD_RECENT_CALLS:
        del table[next(iter(table))]
