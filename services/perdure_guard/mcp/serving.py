"""This process as a stdio MCP server, in front of a command."""

import os
import secrets
from functools import partial

from perdure_guard.home import GuardHome
from perdure_guard.mcp import stdio
from perdure_guard.mcp.catalogue import Catalogue
from perdure_guard.mcp.child import Child
from perdure_guard.mcp.guarded import Guarded
from perdure_guard.mcp.relay import Relay
from perdure_guard.own_gate import OwnGate


async def wrap(home: GuardHome, name: str, command: list[str], *, client: str = "") -> None:
    async with OwnGate(home) as gate:
        server = Guarded(home, gate, Catalogue(home, name, *command), name, client, os.getcwd())
        await stdio.serve(Relay(server, secrets.token_hex(8)), partial(Child, name, command))
