"""The guard's one gate: it judges a call, screens a result and notes an event."""

import asyncio
import contextlib
import getpass
import hashlib
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.calls import Call, Machine, Session, User
from perdure_contracts.policy import Containment, Lockdown
from perdure_contracts.record import Event, Kind
from perdure_contracts.rules import STRICTNESS, Verdict
from perdure_gate import screening
from perdure_gate.facts import is_read_whole
from perdure_gate.policy import Policy
from perdure_gate.terms import terms_of
from perdure_guard import weight
from perdure_guard.arrivals import MCP_ROUTE, Arrival, Arrivals, key_of
from perdure_guard.decisions import Decision, Outcome, Screened, Ticket
from perdure_guard.holding import Holding
from perdure_guard.home import GuardHome
from perdure_guard.inbox import Inbox
from perdure_guard.sessions import Sessions, session_id
from perdure_guard.workspace import Workspace, workspace_of


class Caller(NamedTuple):
    route: str = MCP_ROUTE
    """The way by which the call came. The same call by another way is not a new one."""
    call_id: str = ""
    """The client's own."""
    can_prompt: Callable[[], bool] = lambda: False
    retries: bool = False
    """Whether a held call is refused for now, and expected again. If not, it waits for anyone."""


_WAITING = Caller()
_TOO_LONG = "The call is too long for the rules to follow to its end. Split it into smaller ones."


class Gate:
    """All its state but `Arrivals` is on disk, so a process that finds no daemon makes its own."""

    def __init__(self, home: GuardHome, workspace: Workspace | None = None) -> None:
        home.create()
        self.home = home
        self.workspace = workspace or workspace_of(home)
        self.sessions = Sessions(home)
        self.inbox = Inbox(home, self.workspace)
        self.user = User(home=os.path.expanduser("~"))
        with contextlib.suppress(KeyError, OSError):
            self.user.name = getpass.getuser()
        self.stopping = asyncio.Event()
        """Set to end the daemon."""
        self._arrivals = Arrivals()

    def session_of(self, client: str, own_id: str) -> str:
        return session_id(self.workspace.machine, client, own_id)

    # Calls

    async def judge(
        self,
        call: Call,
        *,
        patience: float,
        answered: Ticket | None = None,
        caller: Caller = _WAITING,
    ) -> Decision:
        until = time.monotonic() + patience
        if answered:
            call = self._stamped(call, answered.session, answered.labels)
            return await self._decide(call, caller, until, answered)
        call = self._stamped(call, self.session_of(call.client, call.session.id))
        key = await weight.run(weight.is_heavy(call.args), key_of, call)
        if first := self._arrivals.twin(key, call, caller.route):
            await first.settled.wait()
            if decision := await self._as_twin(first, call, caller):
                return decision
            if first.decision:
                call = self._stamped(call, first.decision.ticket.session)
        arrival, decision = self._arrivals.add(key, call, caller.route), None
        try:
            decision = await self._decide(call, caller, until)
        finally:
            self._arrivals.settle(arrival, decision)
        return decision

    async def _as_twin(self, first: Arrival, call: Call, caller: Caller) -> Decision | None:
        """The first arrival's decision, unless the rules find more in this one."""
        if (decision := first.decision) is None:
            return None
        ticket, is_mcp = decision.ticket, caller.route == MCP_ROUTE
        policy = await self.workspace.policy()
        if decision.outcome == "refuse":
            return decision if not is_mcp and policy.revision == ticket.verdict.revision else None
        verdict = await self._verdict(policy, self._stamped(call, ticket.session, ticket.labels))
        if _says_more(verdict, ticket.verdict):
            return None
        if is_mcp:
            # If the user was asked, they agreed, or the call would not have come this far.
            return decision.model_copy(update={"outcome": "allow"})
        return decision if decision.outcome == "allow" or caller.can_prompt() else None

    async def _decide(
        self, call: Call, caller: Caller, until: float, answered: Ticket | None = None
    ) -> Decision:
        policy = await self.workspace.policy()
        verdict = await self._verdict(policy, call)
        await self._act_on(call, verdict)
        call_id = answered.call_id if answered else _call_id(call, caller.call_id)
        event = Event.of_call("verdict" if answered else "call", call, call_id=call_id)
        event.verdict = verdict
        if verdict.action != "ask" or (answered and _is_answered(verdict, answered.verdict)):
            is_refused = verdict.action in ("block", "lockdown")
            await self.inbox.put(event, heavy=weight.is_heavy(call.args), at_once=is_refused)
            return self._decision("refuse" if is_refused else "allow", call, call_id, verdict)
        if all(ask.decider == "user" for ask in verdict.asks) and caller.can_prompt():
            event.action = "prompted"
            await self.inbox.put(event, heavy=weight.is_heavy(call.args), at_once=True)
            return self._decision("prompt", call, call_id, verdict)
        holding = Holding(self.workspace, call, terms_of(verdict, policy.settings, now()))
        try:
            await holding.ask()
        finally:
            event.action, event.text = "held" if holding.id else "refused", holding.fault
            event.hold = holding.id or ""
            await self.inbox.put(event, heavy=weight.is_heavy(call.args), at_once=True)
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
        if measures := self.sessions.standing(call.session.id).measures:
            own = Policy(self.workspace.how_to_lift)
            own.settings = policy.settings
            for measure in measures.values():
                own.apply(measure)
            if (verdict := own.judge(call)).contained:
                return verdict.model_copy(update={"revision": policy.revision})
        # Following a short shell command can take long too.
        is_heavy = call.tool.kind == "shell" or weight.is_heavy(call.args)
        return await weight.run(is_heavy and not policy.is_empty, _judge_whole, policy, call)

    async def _act_on(self, call: Call, verdict: Verdict) -> None:
        session = call.session.id
        if not set(verdict.labels) <= set(call.session.labels):
            self.sessions.label(session, verdict.labels)
        if verdict.action == "lockdown":
            rules, revision = verdict.rules, verdict.revision
            lockdown = Lockdown(session=session, rules=rules, revision=revision, at=now())
            await self._contain(lockdown.containment())

    def _decision(
        self, outcome: Outcome, call: Call, call_id: str, verdict: Verdict, more: str = ""
    ) -> Decision:
        session = call.session
        ticket = Ticket(call_id=call_id, session=session.id, labels=session.labels, verdict=verdict)
        measures = self.sessions.standing(session.id).measures
        if verdict.action == "lockdown" and "lockdown" in measures:
            more = f"The session is locked down. {self.workspace.how_to_lift(measures['lockdown'])}"
        reason = "" if outcome == "allow" else f"perdure: {_explain(verdict)} {more}".rstrip()
        return Decision(outcome=outcome, reason=reason, ticket=ticket, restricted=bool(measures))

    def _stamped(self, call: Call, session: str, labels: tuple[str, ...] | None = None) -> Call:
        labels = self.sessions.standing(session).labels if labels is None else labels
        who = {
            "session": Session(id=session, labels=labels),
            "machine": Machine(name=self.workspace.machine),
            "user": self.user,
        }
        return call.model_copy(update=who)

    # Results

    async def ticket_for(self, call: Call, call_id: str) -> Ticket:
        """For a hook, which has a call's result and no memory of the call."""
        call = self._stamped(call, self.session_of(call.client, call.session.id))
        key = await weight.run(weight.is_heavy(call.args), key_of, call)
        call_id = _call_id(call, call_id)
        decision = self._arrivals.decision(key, call_id)
        if decision and decision.ticket.session == call.session.id:
            return decision.ticket
        policy = await self.workspace.policy()
        verdict = await weight.run(True, policy.judge, call)
        return self._decision("allow", call, call_id, verdict).ticket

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
        policy, redact = await self.workspace.policy(), ticket.verdict.redact
        call = self._stamped(call, ticket.session, ticket.labels)
        found = await screening.screen(
            policy,
            call,
            result,
            self.workspace.redactor(),
            redact=redact,
            scorer=self.workspace.score,
        )
        await self._act_on(call, found.verdict)
        if self._arrivals.is_news(ticket.call_id, found.verdict, route):
            event = Event.of_call("result", found.call.model_copy(update={"args": {}}))
            event.call_id, event.verdict = ticket.call_id, found.verdict
            event.outcome = "error" if failed else "ok"
            if found.fate != "kept":
                event.action = found.fate if can_change else "unchangeable"
            await self.inbox.put(event, heavy=weight.is_heavy(result))
        if found.fate == "withheld":
            reason = (
                f"perdure: The tool has run, and its result is withheld. {_explain(found.verdict)}"
            )
            return Screened(outcome="withheld", reason=reason)
        return (
            Screened(outcome="redacted", value=found.value) if found.fate != "kept" else Screened()
        )

    # Sessions and other events

    async def restrict(self, session: str, by: str) -> None:
        await self._contain(
            Containment(scope="session", name=session, measure="restrict", by=by, at=now())
        )

    async def lift(self, containment: Containment, by: str) -> None:
        lifting = {"lifted": True, "by": by, "at": now(), "note": ""}
        await self._contain(containment.model_copy(update=lifting))

    async def _contain(self, change: Containment) -> None:
        if (change.measure in self.sessions.standing(change.name).measures) == change.lifted:
            self.sessions.contain(change)
            event = self._event(
                "containment", "lifted" if change.lifted else "imposed", change.name
            )
            event.name, event.by, event.text = change.measure, change.by, change.note
            await self.inbox.put(event, at_once=True)

    async def note_session(self, client: str, own_id: str, action: str, text: str = "") -> None:
        event = self._event("session", action, self.session_of(client, own_id))
        event.client, event.text = client, text
        await self.inbox.put(event)

    async def note(self, event: Event) -> None:
        """Its `session` is the client's own id, as in a call."""
        await self.workspace.policy()
        session = event.session and self.session_of(event.client, event.session)
        event = event.model_copy(update={"machine": self.workspace.machine, "session": session})
        if event.call:
            event.call = self._stamped(event.call, session)
        await self.inbox.put(event, heavy=True)

    def _event(self, kind: Kind, action: str, session: str) -> Event:
        machine = self.workspace.machine
        return Event(
            kind=kind, action=action, at=now(), source="guard", machine=machine, session=session
        )


def _call_id(call: Call, own: str) -> str:
    """From the client's own, so that a result finds its call in any process."""
    seed = f"{call.session.id} {own}".encode() if own else os.urandom(16)
    return hashlib.sha256(seed).hexdigest()[:20]


def _judge_whole(policy: Policy, call: Call) -> Verdict:
    """Padding must not push a command or a path out of the rules' sight."""
    verdict = policy.judge(call)
    if policy.is_empty or verdict.action in ("block", "lockdown"):
        return verdict
    if weight.weighs_over(limits.GUARD_SHORT_BYTES, call.args) and not is_read_whole(call):
        return verdict.model_copy(update={"action": "block", "reason": _TOO_LONG, "asks": ()})
    return verdict


def _says_more(verdict: Verdict, earlier: Verdict) -> bool:
    """A rule may have been made stricter since, and have kept its id."""
    return (
        STRICTNESS[verdict.action] > STRICTNESS[earlier.action]
        or verdict.redact > earlier.redact
        or not {*verdict.rules, *verdict.observed} <= {*earlier.rules, *earlier.observed}
        or not _is_answered(verdict, earlier)
    )


def _is_answered(verdict: Verdict, earlier: Verdict) -> bool:
    asked = {(ask.rule, ask.decider) for ask in earlier.asks}
    return all((ask.rule, ask.decider) in asked for ask in verdict.asks)


def _explain(verdict: Verdict) -> str:
    if verdict.contained or verdict.reason == _TOO_LONG:
        return verdict.reason
    return f"{verdict.reason} (rules: {', '.join(verdict.rules)})"
