"""Puts the guard in front of the MCP servers that a client's settings list."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from perdure_contracts.problems import Refusal
from perdure_guard import routes
from perdure_guard.home import GuardHome
from perdure_guard.install import launchers
from perdure_guard.install.documents import Document
from perdure_guard.install.jsonc import Location

EACH = "*"
"""In a location: every key of that table."""

_URL_KEYS = ("url", "httpUrl", "serverUrl")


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
            for key in _URL_KEYS:
                if _is_streamable(server, key):
                    self._route(document, [*place, key])

    def _route(self, document: Document, location: Location) -> None:
        upstream, name = str(document.get(location)), str(location[-2])
        route = routes.Route(kind="mcp", upstream=upstream, name=name, client=self.client)
        # It refuses a guard's own URL, and one with a password in it.
        with contextlib.suppress(Refusal):
            find = routes.foreseen if document.is_draft else routes.add
            document.set(location, find(self.home, route))

    def unwire(self, document: Document) -> None:
        known = routes.listed(self.home)
        for place, server in self._servers(document):
            for key in _URL_KEYS:
                if route := known.get(str(server.get(key))):
                    document.set([*place, key], route.upstream)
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


def _is_streamable(server: dict[str, Any], key: str) -> bool:
    """Not the older transport, whose server names a second URL, nor a URL with a variable."""
    url = server.get(key)
    if not isinstance(url, str) or "$" in url or url.partition("?")[0].endswith("/sse"):
        return False
    return "sse" not in (server.get("type"), server.get("transport"))


def _is_wrapped(command: str, args: list[Any]) -> bool:
    return PurePath(command).stem == "perdure" and args[:1] == ["mcp"]
