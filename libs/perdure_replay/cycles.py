"""Finds agents that wait for each other in a ring."""

from collections.abc import Awaitable, Callable

from perdure_contracts import limits
from perdure_contracts.base import Instant
from perdure_contracts.payloads import Result
from perdure_replay.state import AgentState

Edge = tuple[str, str, Instant]
"""A call that is being waited for: its callee, its key, and when it started."""


async def find_cycle(
    waits: Callable[[str, str], Awaitable[list[Edge]]], caller: str, call: Edge
) -> list[str] | None:
    """The agents from the callee round to `caller`, if `call` is the newest call in such a ring.

    Only the newest is told, so that one call fails and the others can then finish.
    `waits(agent, key)` asks an agent for its `waits_of`.
    """
    paths, seen = [([call[0]], call[1])], {call[1]}
    while paths and len(seen) < limits.CYCLE_AGENTS:
        path, key = paths.pop()
        for edge in await waits(path[-1], key):
            if edge == call and path[-1] == caller:
                return path
            callee, next_key, started = edge
            if (started, next_key) < (call[2], call[1]) and next_key not in seen:
                seen.add(next_key)
                paths.append(([*path, callee], next_key))
    return None


def waits_of(state: AgentState, key: str) -> list[Edge]:
    """The calls to other agents that keep the invocation with this key from finishing."""
    known = state.invocations.get(key)
    if known is None or known.finish:
        return []
    starts = (call.start for call in state.calls.values() if not call.abandoned)
    return [
        (start.target.agent, state.idempotency_key(start), start.at)
        for start in starts
        if start.via == "agent" and start.target
    ]


def deadlock(caller: str, cycle: list[str]) -> Result:
    return Result.failed(
        "error",
        "Deadlock",
        f"These agents wait for each other: {' -> '.join([caller, *cycle])}. An agent runs one "
        "invocation at a time. Use perdure.send, or a read-only method, for one of the calls.",
    )
