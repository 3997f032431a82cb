"""The gate of a process that lives long beside the daemon, such as a wrapped MCP server.

It judges here, by the rules and sessions on disk, since asking the daemon would take longer than
judging. The daemon keeps those rules up to date, and signs the events.
"""

import asyncio
import contextlib
from typing import Any, Self

from perdure_contracts.calls import Call
from perdure_contracts.problems import Refusal
from perdure_contracts.record import Event
from perdure_guard import starting, stored
from perdure_guard.decisions import Decision, Screened, Ticket
from perdure_guard.enrolled.folder import Folder
from perdure_guard.gate import Gate
from perdure_guard.gate.calls import WAITING, Caller
from perdure_guard.home import GuardHome

_LOOK_SECONDS = 0.5
"""After a call, until it looks whether the daemon runs."""


class OwnGate:
    """If no rules can be had, its methods raise, and the caller follows `fails_closed`."""

    def __init__(self, home: GuardHome) -> None:
        self._home = home
        self._enrolment = Folder(home).enrolment
        self._gates: list[Gate] = []
        """One for each workspace that the machine has been in meanwhile."""
        self._made_for: stored.Stamp | bool = False
        self._looking: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        self._start_daemon()
        self._warming = asyncio.create_task(self._warm())
        return self

    async def __aexit__(self, *error: object) -> None:
        self._warming.cancel()
        for gate in self._gates:
            await gate.inbox.flush()
        if self._looking:
            self._looking.cancel()
            self._start_daemon()

    async def judge(
        self,
        call: Call,
        *,
        patience: float,
        answered: Ticket | None = None,
        caller: Caller = WAITING,
    ) -> Decision:
        if self._looking is None:
            self._looking = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._start_daemon)
        return await self._gate().judge(call, patience=patience, answered=answered, caller=caller)

    async def screen(
        self, call: Call, ticket: Ticket, result: Any, *, failed: bool = False
    ) -> Screened:
        return await self._gate().screen(call, ticket, result, failed=failed)

    async def note(self, event: Event) -> None:
        await self._gate().note(event)

    def _gate(self) -> Gate:
        if (enrolment := stored.stamp(self._enrolment)) != self._made_for:
            self._gates.append(Gate(self._home))
            self._made_for = enrolment
        return self._gates[-1]

    async def _warm(self) -> None:
        """So that the first call need not wait for the rules to be compiled."""
        with contextlib.suppress(OSError, Refusal):  # That call meets the fault again.
            workspace = self._gate().workspace
            await workspace.policy()
            await asyncio.to_thread(workspace.redactor().text, "")

    def _start_daemon(self) -> None:
        self._looking = None
        with contextlib.suppress(OSError):
            starting.start(self._home)
