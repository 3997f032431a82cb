"""Puts the guard in front of the MCP servers that a client's settings list."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from perdure_guard.home import GuardHome
from perdure_guard.install import launchers
from perdure_guard.install.documents import Document
from perdure_guard.install.jsonc import Location

EACH = "*"
"""In a location: every key of that table."""


@dataclass
class Servers:
    location: Location
    client: str
    home: GuardHome

    def wire(self, document: Document) -> None:
        for place, server in self._servers(document):
            command, args = server.get("command"), document.items([*place, "args"])
            if isinstance(command, str) and not _is_wrapped(command, args):
                naming = [f"--name={place[-1]}", f"--client={self.client}"]
                document.set([*place, "args"], ["mcp", "wrap", *naming, "--", command, *args])
                document.set([*place, "command"], str(launchers.wrapper_path(self.home)))

    def unwire(self, document: Document) -> None:
        for place, server in self._servers(document):
            args = document.items([*place, "args"])
            if server.get("command") == str(launchers.wrapper_path(self.home)) and "--" in args:
                command, *args = args[args.index("--") + 1 :]
                document.set([*place, "command"], command)
                if args:
                    document.set([*place, "args"], args)
                else:
                    document.delete([*place, "args"])

    def _servers(self, document: Document) -> Iterator[tuple[Location, dict[str, Any]]]:
        found: list[tuple[Location, Any]] = [([], document.get(()))]
        for step in [*self.location, EACH]:
            found = [
                ([*place, key], value)
                for place, table in found
                for key, value in table.items()
                if step in (key, EACH) and isinstance(value, dict)
            ]
        yield from found


def _is_wrapped(command: str, args: list[Any]) -> bool:
    return PurePath(command).stem == "perdure" and args[:1] == ["mcp"]
