"""Who is calling, and the labels and containment that their session earns."""

import contextlib
import getpass
import os
from functools import lru_cache

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.calls import Call, Machine, Session, User
from perdure_contracts.policy import Containment, Lockdown
from perdure_contracts.record import Event, Kind
from perdure_contracts.rules import Verdict
from perdure_guard.inbox import Inbox
from perdure_guard.sessions import Sessions, session_id
from perdure_guard.workspace import Workspace


@lru_cache(limits.GUARD_RECENT_CALLS)
def _session(session: str, labels: tuple[str, ...]) -> Session:
    return Session(id=session, labels=labels)


class Callers:
    def __init__(self, workspace: Workspace, sessions: Sessions, inbox: Inbox) -> None:
        self.user = User(home=os.path.expanduser("~"))
        with contextlib.suppress(KeyError, OSError):
            self.user.name = getpass.getuser()
        self.standing = sessions.standing
        self._machine = Machine(name=workspace.machine)
        self._sessions = sessions
        self._inbox = inbox

    def session_of(self, client: str, own_id: str) -> str:
        return session_id(self._machine.name, client, own_id)

    def stamped(self, call: Call, session: str, labels: tuple[str, ...] | None = None) -> Call:
        """The call as rules see it. By default it has the session's labels of this moment."""
        labels = self.standing(session).labels if labels is None else labels
        who = {
            "session": _session(session, labels),
            "machine": self._machine,
            "user": self.user,
        }
        return call.model_copy(update=who)

    async def act_on(self, call: Call, verdict: Verdict) -> None:
        session = call.session.id
        if verdict.labels and not set(verdict.labels) <= set(call.session.labels):
            self._sessions.label(session, verdict.labels)
        if verdict.action == "lockdown":
            rules, revision = verdict.rules, verdict.revision
            lockdown = Lockdown(session=session, rules=rules, revision=revision, at=now())
            await self._contain(lockdown.containment())

    async def restrict(self, session: str, by: str) -> None:
        await self._contain(
            Containment(scope="session", name=session, measure="restrict", by=by, at=now())
        )

    async def lift(self, containment: Containment, by: str) -> None:
        lifting = {"lifted": True, "by": by, "at": now(), "note": ""}
        await self._contain(containment.model_copy(update=lifting))

    def event(self, kind: Kind, action: str, session: str) -> Event:
        machine = self._machine.name
        return Event(
            kind=kind, action=action, at=now(), source="guard", machine=machine, session=session
        )

    async def _contain(self, change: Containment) -> None:
        if (change.measure in self.standing(change.name).measures) == change.lifted:
            self._sessions.contain(change)
            event = self.event("containment", "lifted" if change.lifted else "imposed", change.name)
            event.name, event.by, event.text = change.measure, change.by, change.note
            await self._inbox.put(event)
