"""What a log says, in forms for a test to assert on and for a failure to show."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from perdure.testing._resident import Resident
from perdure_contracts.entries import Attempt, End, Start
from perdure_contracts.payloads import Outcome, Result
from perdure_contracts.times import moment_of

if TYPE_CHECKING:
    from perdure.testing._world import World


@dataclass
class LoggedCall:
    agent: str
    """The caller, as `Type/name`."""
    tool: str
    """A tool's name, `Type.method` for another agent, or "http", "promise" or "webhook"."""
    args: dict[str, Any]
    outcome: Outcome | None = None
    """Nothing while the call is open."""
    result: Any = None
    error: str | None = None
    attempts: int = 1
    """Those of its retry policy. One that a crash causes is not counted."""


@dataclass
class HeldCall:
    id: str
    agent: str
    """The caller, as `Type/name`."""
    tool: str
    args: dict[str, Any]
    """As the rules saw them."""
    rules: list[str]
    """The ids of those that ask."""
    until: datetime


def calls_of(resident: Resident) -> dict[int, LoggedCall]:
    """By the index of their Starts."""
    calls: dict[int, LoggedCall] = {}
    for entry in resident.log:
        if isinstance(entry, Start):
            calls[entry.index] = LoggedCall(name_of(resident), entry.tool, value_of(entry.args))
        elif isinstance(entry, Attempt):
            calls[entry.start].attempts = entry.number
        elif isinstance(entry, End):
            call = calls[entry.start]
            call.outcome, call.result = entry.outcome, value_of(entry.result)
            call.error = error_of(entry)
    return calls


def all_calls(world: "World") -> list[LoggedCall]:
    calls = {}
    for resident in world.residents.values():
        logged = calls_of(resident)
        for start in (entry for entry in resident.log if isinstance(entry, Start)):
            calls[world.started[resident.state.idempotency_key(start)]] = logged[start.index]
    return [calls[place] for place in sorted(calls)]


def all_holds(world: "World") -> list[HeldCall]:
    """The oldest first."""
    pending = {
        hold.id: (resident, hold.terms)
        for resident in world.residents.values()
        for hold in resident.holds
    }
    holds = []
    for hold, (tool, args) in world.held.items():
        if hold in pending:
            resident, terms = pending[hold]
            rules, until = [ask.rule for ask in terms.asks], moment_of(terms.until)
            holds.append(HeldCall(hold, name_of(resident), tool, value_of(args), rules, until))
    return holds


def files_of(resident: Resident) -> dict[str, bytes]:
    changes = resident.copy.tree.changes_since({})
    return {change.path: change.content for change in changes if change.kind == "file"}


def describe_waits(resident: Resident) -> Iterator[str]:
    state, name = resident.state, name_of(resident)
    if state.running:
        waits = [
            f'the promise "{call.promise}"' if call.promise else _callee(call.start)
            for call in state.calls.values()
        ]
        waits += ["a timer"] if resident.copy.machine.wake_at else []
        yield f"{name}, in {state.running.method}(), waits for {' and '.join(waits)}."
    if state.queue:
        yield f"{name} has queued {', '.join(f'{each.method}()' for each in state.queue)}."
    for schedule in state.schedules.values():
        yield f"{name} has scheduled {schedule.method}() for {moment_of(schedule.next)}."


def name_of(resident: Resident) -> str:
    return f"{resident.agent.type}/{resident.agent.name}"


def error_of(result: Result) -> str | None:
    return f"{result.error.type}: {result.error.message}" if result.error else None


def value_of(payload: object) -> Any:
    return None if payload is None else json.loads(str(payload))


def _callee(start: Start) -> str:
    if start.target:
        return f"{start.target.method}() of {start.target.agent.partition('/')[2]}"
    return f"the call to {start.tool}"
