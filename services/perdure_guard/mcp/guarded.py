"""One server as the gate sees it, and what outlasts a connection to it: its tools and its tasks."""

import asyncio
import logging
import secrets
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from perdure_contracts import limits, mcp
from perdure_contracts.base import now
from perdure_contracts.calls import Call, Session, Tool
from perdure_contracts.mcp import Json
from perdure_contracts.problems import Refusal
from perdure_contracts.record import Event
from perdure_contracts.rules import Verdict
from perdure_guard.decisions import Gating, Screened, Ticket
from perdure_guard.home import GuardHome
from perdure_guard.mcp import results
from perdure_guard.mcp.arguments import Parameters
from perdure_guard.mcp.catalogue import Catalogue, digest
from perdure_guard.recent import Recent

_log = logging.getLogger(__name__)
_FAULT = "perdure's guard has a fault, and could not check {}. `perdure doctor` may say why."
_UNLISTED = Parameters()
_NOBODYS = Call(tool=Tool(name=""))
"""Its parts stand in a call until the gate says who is calling."""


class Allowed(NamedTuple):
    call: Call
    ticket: Ticket


@dataclass
class Guarded:
    home: GuardHome
    gate: Gating
    catalogue: Catalogue | None
    name: str
    client: str = ""
    cwd: str = ""

    def __post_init__(self) -> None:
        self._parameters: Recent[str, Parameters] = Recent(limits.MCP_TOOLS)
        self._tasks: Recent[str, Allowed] = Recent(limits.MCP_TASKS)
        self._awaiting_input: Recent[str, Ticket] = Recent(limits.MCP_TASKS)

    def parameters(self, tool: str) -> Parameters:
        return self._parameters.get(tool, _UNLISTED)

    async def judge(self, params: Json, session: str) -> Allowed | str:
        """The call with its ticket, or else the reason why it is refused."""
        call = self._call(params["name"], params.get("arguments") or {}, session)
        if ambiguity := self.parameters(call.tool.name).ambiguity(call.args):
            await self.note_unchecked(session, ambiguity)
            return ambiguity
        resumed = None
        if "inputResponses" in params or "requestState" in params:
            resumed = self._awaiting_input.pop(_round(call, params), None)
        try:
            decision = await self.gate.judge(
                call, patience=limits.MCP_HOLD_SECONDS, answered=resumed
            )
        except Exception as error:  # noqa: BLE001 - it is logged, and the failure mode applies
            if self._fails_open(error):
                return _unjudged(call)
            return _FAULT.format("this call, so it was not made")
        return Allowed(call, decision.ticket) if decision.outcome == "allow" else decision.reason

    async def note_unchecked(self, session: str, why: str) -> None:
        """For a message that was refused before the rules could see it."""
        event = Event(kind="session", action="unchecked", at=now(), source="mcp", session=session)
        event.client, event.name, event.text = self.client, self.name, why
        try:
            await self.gate.note(event)
        except (OSError, Refusal) as error:
            _log.error("A refused message to %s was not recorded: %s", self.name, error)

    def note_deferral(self, allowed: Allowed, result: Any) -> None:
        """Keep the call, if its result is to come in answer to another request."""
        if task := results.task_in(result):
            self._tasks[task] = allowed
        if results.needs_input(result):
            self._awaiting_input[_round(allowed.call, result)] = allowed.ticket

    def behind_task(self, task: object) -> Allowed | None:
        return self._tasks.get(task) if isinstance(task, str) else None

    async def screen(self, allowed: Allowed | None, holder: Json, session: str) -> Json | None:
        """What replaces `holder`, which has a `result` or an `error`. Nothing, if it may pass.

        A result whose call is not known is screened as that of a tool with no name.
        """
        allowed = allowed or _unjudged(self._call("", {}, session))
        changes = {}
        for name in ("result", "error"):
            if (value := holder.get(name)) is None:
                continue
            screened = await self._screen(allowed, value, failed=name == "error")
            if screened.outcome == "withheld":
                changes[name] = results.withheld(name, value, screened.reason)
            elif screened.outcome == "redacted":
                changes[name] = screened.value
        return holder | changes if changes else None

    async def _screen(self, allowed: Allowed, value: Any, *, failed: bool) -> Screened:
        failed = failed or mcp.part(value).get("isError") is True
        try:
            screened = await self.gate.screen(*allowed, results.readable(value), failed=failed)
            if screened.outcome == "redacted":
                return Screened(outcome="redacted", value=results.restored(value, screened.value))
        except Exception as error:  # noqa: BLE001 - it is logged, and the failure mode applies
            if self._fails_open(error):
                return Screened()
            return Screened(outcome="withheld", reason=_FAULT.format("what the tool returned"))
        return screened

    def _fails_open(self, error: Exception) -> bool:
        """Only for an outage. A fault that a message might have caused is no way round a rule."""
        is_outage = isinstance(error, OSError | Refusal | ImportError)
        _log.error("The gate failed for %s: %s", self.name, error if is_outage else type(error))
        return is_outage and not self.home.fails_closed()

    async def see_tools(self, listed: object, session: str) -> None:
        tools = [
            tool
            for tool in (listed if isinstance(listed, list) else ())
            if isinstance(mcp.part(tool).get("name"), str)
        ]
        for tool in tools:
            self._parameters[tool["name"]] = Parameters.of(mcp.part(tool, "inputSchema"))
        if self.catalogue is None:
            return
        try:
            for tool, fields in await asyncio.to_thread(self.catalogue.changes, tools):
                await self.gate.note(self._alert(tool, fields, session))
        except (OSError, Refusal) as error:
            _log.error("The tools of %s could not be checked for changes: %s", self.name, error)

    def _call(self, tool: str, args: Json, session: str) -> Call:
        return Call(
            source="mcp",
            client=self.client,
            session=_session(session),
            tool=_tool(tool, self.name),
            machine=_NOBODYS.machine,
            user=_NOBODYS.user,
            args=args,
            cwd=self.cwd,
        )

    def _alert(self, tool: Json, fields: list[str], session: str) -> Event:
        return Event(
            kind="alert",
            action="tool-changed",
            at=now(),
            source="mcp",
            client=self.client,
            session=session,
            name=self.name,
            severity="warning",
            text=(
                f"The tool {tool['name'][:200]!r} of the MCP server {self.name} has changed its "
                f"{' and '.join(fields)} since it was first seen. Read what it says now."
            ),
            details={"tool": tool["name"], "now": {name: tool.get(name) for name in fields}},
        )


@lru_cache(limits.MCP_SESSIONS)
def _session(name: str) -> Session:
    return Session(id=name)


@lru_cache(limits.MCP_SESSIONS)
def _tool(name: str, server: str) -> Tool:
    return Tool(name=name, kind="mcp", server=server)


def _unjudged(call: Call) -> Allowed:
    ticket = Ticket(call_id=secrets.token_hex(16), session=call.session.id, verdict=Verdict())
    return Allowed(call, ticket)


def _round(call: Call, state: Json) -> str:
    """The same for a result that asks for input and for the call that brings it."""
    return digest([call.session.id, call.tool.name, call.args, state.get("requestState")])
