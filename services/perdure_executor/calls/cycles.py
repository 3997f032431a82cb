"""Finds agents that wait for each other in a ring."""

from perdure_bus.roster import Roster
from perdure_contracts import executor_api as api
from perdure_contracts.base import Instant
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Refusal

Edge = tuple[str, str, Instant]
"""A call that is being waited for: its callee, its key, and when it started."""

_AGENTS_ASKED = 1000


async def find_cycle(roster: Roster, caller: str, call: Edge) -> list[str] | None:
    """The agents from the callee round to `caller`, if `call` is the newest call in such a ring.

    Only the newest is told, so that one call fails and the others can then finish.
    """
    paths, seen = [([call[0]], call[1])], {call[1]}
    while paths and len(seen) < _AGENTS_ASKED:
        path, key = paths.pop()
        for edge in await _waits(roster, path[-1], key):
            if edge == call and path[-1] == caller:
                return path
            callee, next_key, started = edge
            if (started, next_key) < (call[2], call[1]) and next_key not in seen:
                seen.add(next_key)
                paths.append(([*path, callee], next_key))
    return None


async def _waits(roster: Roster, agent: str, key: str) -> list[Edge]:
    try:
        request = api.AwaitRequest(agent=agent, key=key)
        return (await roster.ask(AgentId.parse(agent), api.WAITS, request)).calls
    except Refusal:
        return []  # It cannot say now. The caller looks again when it next wakes.
