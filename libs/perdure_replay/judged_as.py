"""How each kind of call looks to the rules."""

import pydantic_core

from perdure_contracts.calls import Tool
from perdure_contracts.entries import Target
from perdure_contracts.names import AgentId
from perdure_contracts.revisions import ToolOptions
from perdure_contracts.web import HttpRequest

HTTP = Tool(name="http", kind="fetch")


def tool(described: Tool, options: ToolOptions | None) -> Tool:
    """From what the manifest and the code say of it."""
    if options and options.sandbox and described.name == "sandbox_open":
        return Tool(name=described.name, kind="read")  # Of the files that it is given.
    return described


def agent(target: Target) -> Tool:
    callee = AgentId.parse(target.agent)
    return Tool(name=f"{callee.type}.{target.method}", server=str(callee))


def http_args(request: HttpRequest) -> str:
    body = request.body.decode(errors="replace")
    args = {"method": request.method, "url": request.url, "body": body}
    return pydantic_core.to_json(args).decode()
