"""The guard's one gate: it judges a call, screens a result and notes an event.

calls      from a call to its decision, by way of any hold
results    from a result to what the agent may read of it
callers    who is calling, and what is on their session
verdicts   reading and comparing verdicts; pure
handover   what a hook and the MCP path tell each other about one call
"""

import asyncio

from perdure_contracts.record import Event
from perdure_guard.arrivals import Arrivals
from perdure_guard.gate.callers import Callers
from perdure_guard.gate.calls import Caller, Calls
from perdure_guard.gate.handover import Handover
from perdure_guard.gate.results import Results
from perdure_guard.home import GuardHome
from perdure_guard.inbox import Inbox
from perdure_guard.sessions import Sessions
from perdure_guard.workspace import Workspace, workspace_of

__all__ = ["Caller", "Gate"]


class Gate:
    """All its state is on disk, so any process can make its own."""

    def __init__(self, home: GuardHome, workspace: Workspace | None = None) -> None:
        home.create()
        self.home = home
        self.workspace = workspace or workspace_of(home)
        self.sessions = Sessions(home)
        self.inbox = Inbox(home, self.workspace)
        self.stopping = asyncio.Event()
        """Set to end the daemon."""

        self._callers = callers = Callers(self.workspace, self.sessions, self.inbox)
        self.user, self.session_of = callers.user, callers.session_of
        self.restrict, self.lift = callers.restrict, callers.lift

        parts = self.workspace, callers, self.inbox, Arrivals(home), Handover(home)
        calls, results = Calls(*parts), Results(*parts)
        self.judge, self.ticket_for, self.screen = calls.judge, calls.ticket_for, results.screen

    async def note_session(self, client: str, own_id: str, action: str, text: str = "") -> None:
        event = self._callers.event("session", action, self.session_of(client, own_id))
        event.client, event.text = client, text
        await self.inbox.put(event)

    async def note(self, event: Event) -> None:
        """Its `session` is the client's own id, as in a call."""
        await self.workspace.policy()
        session = event.session and self.session_of(event.client, event.session)
        event = event.model_copy(update={"machine": self.workspace.machine, "session": session})
        if event.call:
            event.call = self._callers.stamped(event.call, session)
        await self.inbox.put(event, heavy=True)
