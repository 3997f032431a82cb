"""What a revision says of calls to one tool. It never changes, so it is worked out once."""

import functools
from typing import NamedTuple

from perdure._hosting.deployment import Deployment
from perdure_contracts import limits
from perdure_contracts.calls import Tool
from perdure_contracts.manifest import MiddlewareSection, ToolSection
from perdure_contracts.revisions import ToolOptions
from perdure_gate.cards import Request, Wallet


class Plan(NamedTuple):
    tool: Tool
    """As the manifest describes it."""
    options: ToolOptions | None
    """Nothing, if the app has no such tool."""
    authority: ToolSection
    middleware: tuple[MiddlewareSection, ...]
    uses_files: bool
    allowed_by: Wallet | None
    """The manifest's own cards, if they allow the call."""


@functools.lru_cache(maxsize=limits.TOOL_PLANS)
def plan_of(deployment: Deployment, agent_type: str, tool: str) -> Plan:
    authority, wallet = deployment.manifest.tool(agent_type, tool), deployment.wallet(agent_type)
    return Plan(
        Tool(name=tool, kind=authority.kind),
        deployment.definitions.tools.get(tool),
        authority,
        deployment.manifest.chain(agent_type, tool),
        tool in deployment.file_tools(agent_type),
        wallet if wallet.allows(request_for(tool)) else None,
    )


def request_for(tool: str) -> Request:
    return Request("tool", "invoke", "*", tool)
