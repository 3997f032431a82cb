"""The calls that were seen lately, so that one which arrives by two routes counts once.

Cursor, Copilot and Devin also run Claude Code's hooks, and Cursor has two events for one call. For
a call that goes on to the MCP path, see `gate.handover`.

With the daemon down each hook is a process of its own, so they meet at a file, and take turns by
its lock. If it cannot be had, the call is judged and recorded as two.
"""

import asyncio
import contextlib
import hashlib
import json
import re
import time
from collections.abc import AsyncIterator, Iterator
from typing import BinaryIO, Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Contract, Instant, now
from perdure_contracts.calls import Call, Tool
from perdure_contracts.rules import Verdict
from perdure_guard import locks
from perdure_guard.decisions import Decision
from perdure_guard.home import GuardHome, open_private
from perdure_guard.recent import Recent
from perdure_guard.sweeping import SweptFolder

MCP_ROUTE = "mcp"
_ESSENCE = {"shell": "command", "read": "file_path"}
"""The one argument on which a client's events agree."""
_PAUSE_SECONDS = 0.002
_to_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Arrival(Contract):
    """The last of a session's calls with one key, or the last result of one call."""

    version: Literal[1] = 1
    spelling: str = ""
    has_server: bool = False
    """Cursor leaves the server's name out."""
    routes: list[str] = Field(default_factory=list)
    at: Instant = 0
    decisions: list[Decision] = Field(default_factory=list)
    """Its own last, after those of like calls whose results may be yet to come.

    They lack the session's id, which nobody has redacted.
    """
    rules: tuple[str, ...] = ()
    """Those that a result matched."""

    def twin(self, call: Call, route: str) -> Decision | None:
        """Its decision, if the same call comes by another route. By the same, it is a new one."""
        if not self.decisions or route in self.routes:
            return None
        if call.tool.kind == "mcp" and _spelling(call.tool, self.has_server) != self.spelling:
            return None
        if not 0 <= now() - self.at <= limits.GUARD_TWIN_SECONDS * SECOND:
            return None
        self.routes.append(route)
        return _in_session(self.decisions[-1], call.session.id)

    def is_news(self, verdict: Verdict, route: str) -> bool:
        """Whether a result is not in the record yet, or this verdict on it says more."""
        # A hook reports a result once, so a second is that of another call like it. An MCP client
        # may fetch a task's result again and again.
        is_new = not self.routes or route == self.routes[0] != MCP_ROUTE
        says_more = not set(verdict.rules) <= set(self.rules)
        self.routes, self.rules = self.routes or [route], verdict.rules
        return is_new or says_more


def key_of(call: Call) -> str:
    """The MCP path knows neither the hook's session nor its spelling of the tool."""
    scope = call.client if call.tool.kind == "mcp" else call.session.id
    name = _ESSENCE.get(call.tool.kind)
    essence = call.args.get(name, call.args) if name else call.args
    text = _to_json([scope, call.tool.kind, essence])
    return hashlib.sha256(text.encode()).hexdigest()


class Arrivals:
    def __init__(self, home: GuardHome) -> None:
        self._folder = SweptFolder(home.file("arrivals"))
        self._decisions: Recent[str, Decision] = Recent(2 * limits.GUARD_RECENT_CALLS)
        """By call id and by name, for the results of calls that outlast their files."""
        self._results_by_mcp: Recent[str, Arrival] = Recent(limits.GUARD_RECENT_CALLS)

    def of_call(self, key: str, call: Call) -> contextlib.AbstractAsyncContextManager[Arrival]:
        return self._turn(_name(key, call))

    def settle(self, arrival: Arrival, key: str, call: Call, route: str, made: Decision) -> None:
        arrival.routes, arrival.at, arrival.has_server = [route], now(), bool(call.tool.server)
        arrival.spelling = _spelling(call.tool, arrival.has_server)
        arrival.decisions = [*arrival.decisions, _in_session(made, "")][-limits.GUARD_LIKE_CALLS :]
        self._decisions[made.ticket.call_id] = self._decisions[_name(key, call)] = made

    async def decision(self, key: str, call: Call, call_id: str) -> Decision | None:
        """Where the client gives no id, that of the last call like it."""
        if call_id in self._decisions:
            return self._decisions[call_id]
        async with self.of_call(key, call) as arrival:
            made = [each for each in arrival.decisions if each.ticket.call_id == call_id]
        if found := made or arrival.decisions:
            return _in_session(found[-1], call.session.id)
        return self._decisions.get(_name(key, call))

    async def is_news(
        self, call_id: str, verdict: Verdict, route: str, by_mcp: Verdict | None = None
    ) -> bool:
        """Of a result. `by_mcp` is the verdict that the MCP path has recorded it with."""
        if route == MCP_ROUTE:
            arrival = self._results_by_mcp.get(call_id) or Arrival(routes=[], decisions=[])
            self._results_by_mcp[call_id] = arrival
            return arrival.is_news(verdict, route)
        async with self._turn(call_id) as arrival:
            if by_mcp:
                arrival.is_news(by_mcp, MCP_ROUTE)
            return arrival.is_news(verdict, route)

    @contextlib.asynccontextmanager
    async def _turn(self, name: str) -> AsyncIterator[Arrival]:
        """What the block changes is there for the next."""
        arrival, file = Arrival(), None
        with contextlib.ExitStack() as opened:
            with contextlib.suppress(OSError, ValueError):
                found = opened.enter_context(_open(self._folder.place_for(name)))
                if file := await _locked(found):
                    arrival = Arrival.model_validate_json(file.read() or b"{}")
            yield arrival
            if file:
                with contextlib.suppress(OSError, ValueError):
                    file.truncate(0)
                    file.write(arrival.model_dump_json(exclude_none=True).encode())


@contextlib.contextmanager
def _open(path: str) -> Iterator[BinaryIO]:
    with open(path, "a+b", 0, opener=open_private) as file:
        file.seek(0)
        yield file


async def _locked(file: BinaryIO) -> BinaryIO | None:
    """Its holder may be waiting for the reviewer agent, or may be frozen."""
    began = time.monotonic()
    while not locks.take(file.fileno()):
        if (waited := time.monotonic() - began) > limits.HOOK_HOLD_SECONDS + 1:
            return None
        await asyncio.sleep(max(_PAUSE_SECONDS, waited / 100))
    return file


def _name(key: str, call: Call) -> str:
    return hashlib.sha256(f"{key} {call.session.id}".encode()).hexdigest()[:32]


def _in_session(decision: Decision, session: str) -> Decision:
    ticket = decision.ticket.model_copy(update={"session": session})
    return decision.model_copy(update={"ticket": ticket})


def _spelling(tool: Tool, with_server: bool) -> str:
    """The same however a client respells the names."""
    letters = re.sub(r"[\W_]", "", (tool.server if with_server else "") + tool.name)
    return hashlib.sha256(letters.encode()).hexdigest()[:16]
