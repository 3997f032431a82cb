"""The command that runs in place of the agent's, in the clients that let a hook change it.

Rules, holds and the record see only the agent's own command.
"""

from perdure_guard.clients.dialect import Sighting
from perdure_guard.decisions import Decision
from perdure_guard.gate import Gate


async def rewritten(gate: Gate, client: str, seen: Sighting, decision: Decision) -> str | None:
    """For a shell call that was not refused. Nothing leaves it as it is."""
    return None


def original(command: str) -> str:
    """The agent's own command, if this one was `rewritten`. Later events carry the new one."""
    return command
