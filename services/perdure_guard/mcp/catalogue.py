"""What a server's tools were when they were first seen, so that a change is noticed.

A tool's description goes into the model's prompt. A server can win trust with one and then send
another.
"""

import hashlib
import json
import os
from typing import Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.mcp import Json
from perdure_guard import stored
from perdure_guard.home import PRIVATE_FOLDER, GuardHome

_WATCHED = ("title", "description", "inputSchema", "outputSchema", "annotations")


class _Known(Contract):
    """A digest for each watched field."""

    first: dict[str, str]
    last: dict[str, str]


class _Tools(Contract):
    version: Literal[1] = 1
    tools: dict[str, _Known] = Field(default_factory=dict)


class Catalogue:
    def __init__(self, home: GuardHome, *identity: str) -> None:
        self._home = home
        self._path = home.file("mcp-tools", f"{digest(identity)}.json")

    def changes(self, tools: list[Json]) -> list[tuple[Json, list[str]]]:
        """Each tool that has newly changed, with the fields that are not as they first were."""
        # Read each time, since other wrappers of the same server write it too.
        seen = stored.read(_Tools, self._path) or _Tools()
        before = dict(seen.tools)
        changed = []
        for tool in tools:
            now = {name: digest(tool.get(name)) for name in _WATCHED}
            known = seen.tools.get(name := digest(tool["name"]))
            if known is None and len(seen.tools) < limits.MCP_TOOLS:
                seen.tools[name] = _Known(first=now, last=now)
            elif known and now not in (known.first, known.last):
                seen.tools[name] = _Known(first=known.first, last=now)
                changed.append((tool, [each for each in now if now[each] != known.first.get(each)]))
        if seen.tools != before:
            self._home.create()
            os.makedirs(os.path.dirname(self._path), PRIVATE_FOLDER, exist_ok=True)
            self._home.write(self._path, seen.model_dump_json().encode())
        return changed


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
