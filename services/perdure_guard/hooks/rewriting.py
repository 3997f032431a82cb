"""The command that runs in place of the agent's, in the clients that let a hook change it.

Rules, holds and the record see only the agent's own command.
"""

import os
from functools import partial

from perdure_contracts import limits
from perdure_guard import weight
from perdure_guard.clients.dialect import Client, Sighting
from perdure_guard.decisions import Decision
from perdure_guard.gate import Gate
from perdure_guard.jail import policy, wrapping


async def rewritten(gate: Gate, client: Client, seen: Sighting, decision: Decision) -> str | None:
    """For a shell call that was not refused. None if it is to run as it is."""
    command = seen.given.get(seen.shape.subject)
    if not isinstance(command, str) or seen.tool.lower() == "powershell" or os.name != "posix":
        return None
    # Asking also renews the last known policy, which the jail may be about to need.
    if not ((await policy.in_force(gate)).wrap or decision.restricted):
        return None
    wrap = partial(
        wrapping.wrap,
        command,
        home=gate.home.root,
        restricted=decision.restricted,
        by_name=client.asks_about_paths,
    )
    return await weight.run(len(command) > limits.GUARD_LIGHT_BYTES, wrap)


def original(command: str) -> str:
    """The agent's own command, if this one was `rewritten`. Later events carry the new one."""
    return wrapping.unwrap(command)
