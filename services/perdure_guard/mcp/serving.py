"""This process as a stdio MCP server: in front of a command, or with tools of its own."""

import os
import secrets
from collections.abc import Sequence
from functools import partial

from perdure_guard.home import GuardHome
from perdure_guard.mcp import stdio
from perdure_guard.mcp.catalogue import Catalogue
from perdure_guard.mcp.child import Child
from perdure_guard.mcp.guarded import Guarded
from perdure_guard.mcp.own import OwnTool, Toolbox
from perdure_guard.mcp.relay import Relay
from perdure_guard.own_gate import OwnGate


async def wrap(home: GuardHome, name: str, command: list[str], *, client: str = "") -> None:
    async with OwnGate(home) as gate:
        server = Guarded(home, gate, Catalogue(home, name, *command), name, client, os.getcwd())
        await stdio.serve(Relay(server, secrets.token_hex(8)), partial(Child, name, command))


async def serve_tools(
    home: GuardHome, name: str, instructions: str, tools: Sequence[OwnTool], *, client: str = ""
) -> None:
    kinds = {tool.name: tool.kind for tool in tools}
    async with OwnGate(home) as gate:
        # With no catalogue, since these change only when perdure does.
        server = Guarded(home, gate, None, name, client, os.getcwd(), kinds)
        toolbox = partial(Toolbox, name, instructions, tools)
        await stdio.serve(Relay(server, secrets.token_hex(8)), toolbox)
