"""A person restricts one of this machine's sessions, or lifts what is on it."""

import asyncio

from perdure_contracts.problems import Code, Refusal
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome


def restrict(home: GuardHome, session: str) -> None:
    gate = Gate(home)
    if session.count(":") != 2 or not session.startswith(gate.session_of("", "")[:-1]):
        fault = f"{session!r} is no session of this machine. `perdure guard log` shows their ids."
        raise Refusal(Code.INVALID, fault)
    asyncio.run(gate.restrict(session, by=gate.user.name))


def lift(home: GuardHome, session: str) -> list[str]:
    gate = Gate(home)
    if session.endswith(":*"):
        fix = f"An admin can lift it with `perdure contain lift --machine {session[:-2]}`."
        raise Refusal(Code.FORBIDDEN, f"That stands for a measure on the whole machine. {fix}")
    measures = list(gate.sessions.standing(session).measures.values())
    if not measures:
        fault = f"Nothing is on the session {session!r}. `perdure guard status` lists what is."
        raise Refusal(Code.NOT_FOUND, fault)
    for measure in measures:
        if not gate.workspace.may_lift(measure):
            raise Refusal(Code.FORBIDDEN, gate.workspace.how_to_lift(measure))
    for measure in measures:
        asyncio.run(gate.lift(measure, by=gate.user.name))
    return [measure.measure for measure in measures]
