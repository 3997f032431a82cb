"""Each method of each deployed agent type, described as an MCP tool."""

import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from perdure_contracts import limits
from perdure_contracts.mcp import ErrorCode, Fault, Json
from perdure_contracts.revisions import AgentType, Method, Revision

# Only an app's name can hold a "-", so a tool's name can be read in only one way.
TOOL_NAME = re.compile(r"(?=.{1,128}\Z)([a-z][\w-]*)-(\w+)-(\w+)", re.ASCII)

_AGENT = "The agent's name. The first call creates it, and it keeps its state between calls."
_KEY = (
    "Optional. A call with the same key gives the first call's result, and does not run again. "
    "Set it if the call may have to be repeated."
)


class Arguments(BaseModel):
    """The method's own are kept apart, so that it can have parameters of any name."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    agent: str
    args: dict[str, Any] = Field(default_factory=dict)
    idempotency_key: str | None = None


def tools_of(revisions: Iterable[Revision]) -> Iterator[Json]:
    for revision in revisions:
        for type_name, agent_type in revision.definitions.agents.items():
            for method_name, method in agent_type.methods.items():
                name = f"{revision.manifest.app}-{type_name}-{method_name}"
                if TOOL_NAME.fullmatch(name):
                    yield _tool(name, f"{type_name}.{method_name}", agent_type, method)


def page_of(tools: Iterable[Json], cursor: object) -> Json:
    """By name. A cursor is the last name of the page before, so it outlasts a deployment."""
    after = "" if cursor is None else cursor
    if not isinstance(after, str) or (after and not TOOL_NAME.fullmatch(after)):
        text = "This is not a cursor. Send the `nextCursor` of the page before."
        raise Fault(ErrorCode.INVALID_PARAMS, text)
    rest = sorted((tool for tool in tools if tool["name"] > after), key=itemgetter("name"))
    page = rest[: limits.PAGE_ITEMS]
    return {"tools": page} | ({"nextCursor": page[-1]["name"]} if len(rest) > len(page) else {})


def _tool(name: str, title: str, agent_type: AgentType, method: Method) -> Json:
    beside = {
        "agent": {"type": "string", "description": _AGENT},
        "idempotency_key": {"type": "string", "maxLength": limits.KEY_CHARS, "description": _KEY},
    }
    required = ["agent", "args"] if method.parameters.get("required") else ["agent"]
    descriptions = filter(None, (method.description, agent_type.description))
    return {
        "name": name,
        "title": title,
        "description": "\n\n".join(descriptions) or f"Invokes {title}.",
        "inputSchema": _object_around("args", method.parameters, beside, required),
        "outputSchema": _object_around("result", method.returns, {}, ["result"]),
        "annotations": {"readOnlyHint": method.read_only},
    }


def _object_around(name: str, schema: Json, beside: Json, required: list[str]) -> Json:
    """References begin at the root, so the schema's definitions move to the new one."""
    inner = {key: value for key, value in schema.items() if key != "$defs"}
    outer = {
        "type": "object",
        "properties": beside | {name: inner},
        "required": required,
        "additionalProperties": False,
    }
    return outer | ({"$defs": schema["$defs"]} if "$defs" in schema else {})
