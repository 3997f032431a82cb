"""The daemon's HTTP port, on which it serves its routes to this machine only."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator

import tenacity

from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_guard import routes
from perdure_guard.decisions import Gating
from perdure_guard.home import GuardHome
from perdure_guard.loopback.keeping import Keeping, readable
from perdure_guard.proxies.sightings import Watcher

_log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def serve(
    home: GuardHome, gate: Gating, watcher: Watcher | None = None, keeping: Keeping | None = None
) -> AsyncIterator[None]:
    """Hooks do not need the port, so no fault here stops the daemon."""
    serving = asyncio.create_task(_serve(home, gate, watcher, keeping))
    await asyncio.sleep(0)  # If the port is free, it is ours before the daemon says it is ready.
    try:
        yield
    finally:
        serving.cancel()
        await asyncio.wait([serving])


async def _serve(
    home: GuardHome, gate: Gating, watcher: Watcher | None, keeping: Keeping | None
) -> None:
    try:
        port = routes.port_of(home)
    except (OSError, Refusal) as error:
        _log.error("No MCP server or model's API can be reached through the guard: %s", error)
        return
    with (keeping and await keeping.fetch(port)) or await _listen(port) as listener:
        async with asyncio.TaskGroup() as tasks:
            if keeping:
                tasks.create_task(keeping.keep(listener))
            # Most daemons have no route, and need never import a web server.
            await readable(listener)
            from perdure_guard.loopback.app import run

            await run(listener, home, gate, watcher)


def _say_once(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == 1:
        _log.error("Port %d is taken. The guard's routes are down until it is free.", *state.args)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(OSError),
    wait=tenacity.wait_exponential(multiplier=0.1, max=limits.RESTART_WAIT_SECONDS),
    before_sleep=_say_once,
)
async def _listen(port: int) -> socket.socket:
    # With the protocol named, asyncio turns Nagle's algorithm off on each connection.
    listener = socket.create_server((routes.HOST, port))
    return socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())
