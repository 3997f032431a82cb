"""What the daemon stands in front of on its loopback port: MCP servers and models' APIs."""

import contextlib
import os
import random
import re
import secrets
import socket
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from perdure_contracts.base import Contract
from perdure_contracts.problems import Code, Refusal
from perdure_guard import stored
from perdure_guard.home import PRIVATE_FOLDER, GuardHome

HOST = "127.0.0.1"
PATH = re.compile(r"/(?P<kind>[a-z]+)/(?P<token>[0-9a-f]{24})(?P<rest>/.*)?")
"""The token keeps out the machine's other users, and web pages."""

# Below the ports that systems hand out by themselves, so that it is still free after a reboot.
_PORTS = range(20_000, 32_000)


class Route(Contract):
    version: Literal[1] = 1
    kind: Literal["mcp", "anthropic", "openai", "gemini"]
    upstream: str
    name: str = ""
    """Of an MCP server: `tool.server` in rules."""
    client: str = ""
    command: tuple[str, ...] = ()
    """It starts an MCP server of this machine, when that is down."""
    folder: str = ""
    """Where the command runs."""


class _Loopback(Contract):
    version: Literal[1] = 1
    port: int


def add(home: GuardHome, route: Route) -> str:
    """The URL that stands for the route's upstream. Adding it again gives the same one."""
    _check(route)
    for url, known in listed(home).items():
        if known == route:
            return url
    home.create()
    os.makedirs(home.file("routes"), PRIVATE_FOLDER, exist_ok=True)
    token = secrets.token_hex(12)
    home.write(file_of(home, token), route.model_dump_json().encode())
    return _url(home, route, token)


def foreseen(home: GuardHome, route: Route) -> str:
    """What `add` would give, as far as that can be told without storing anything."""
    _check(route)
    known = (url for url, each in listed(home).items() if each == route)
    return next(known, f"http://{HOST}:PORT/{route.kind}/TOKEN")


def remove(home: GuardHome, url: str) -> Route | None:
    """The route that it was, if there was one."""
    route = listed(home).get(url)
    if route:
        os.unlink(file_of(home, url.rpartition("/")[2]))
    return route


def listed(home: GuardHome) -> dict[str, Route]:
    """By URL."""
    files = sorted(Path(home.file("routes")).glob("*.json"))
    found = {file.stem: stored.read(Route, str(file)) for file in files}
    return {_url(home, route, token): route for token, route in found.items() if route}


def file_of(home: GuardHome, token: str) -> str:
    return home.file("routes", f"{token}.json")


def port_of(home: GuardHome) -> int:
    """Chosen once, since it is written into clients' settings."""
    path = home.file("loopback.json")
    while (chosen := stored.read(_Loopback, path)) is None:
        port = next(filter(_is_free, random.sample(_PORTS, 100)), _PORTS.start)
        home.write(path, _Loopback(port=port).model_dump_json().encode(), replace=False)
    return chosen.port


def _is_free(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


def _url(home: GuardHome, route: Route, token: str) -> str:
    return f"http://{HOST}:{port_of(home)}/{route.kind}/{token}"


def _check(route: Route) -> None:
    if route.command and route.kind != "mcp":
        raise Refusal(Code.INVALID, "The guard starts only MCP servers. Leave --start out.")
    try:
        url = urlsplit(route.upstream)
        is_web = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_web = False
    if not is_web or not re.fullmatch("[!-~]+", route.upstream):
        fault = "is not a URL. Begin it with https:// or http://, and percent-encode the rest."
    elif url.username is not None or (url.query and route.kind != "mcp"):
        fault = "may hold a key, which would be stored. Let the client send it, as it does now."
    elif PATH.fullmatch(url.path) and url.hostname == HOST:
        fault = "is a guard's own. Give the URL of the real server."
    else:
        return
    raise Refusal(Code.INVALID, f"The upstream's address {fault}")


# The steps of `perdure proxy`.


def add_route(home: GuardHome, **fields: Any) -> dict[str, str]:
    route = Route(**fields)
    _check(route)
    if route.kind == "mcp" and not route.name:
        route.name = urlsplit(route.upstream).hostname or ""
    return _view(add(home, route), route)


def list_routes(home: GuardHome) -> list[dict[str, str]]:
    return [_view(url, route) for url, route in listed(home).items()]


def remove_route(home: GuardHome, url: str) -> dict[str, str]:
    if (route := remove(home, url)) is None:
        raise Refusal(Code.NOT_FOUND, "No proxy has that URL. `perdure proxy list` shows them.")
    return _view(url, route)


def _view(url: str, route: Route) -> dict[str, Any]:
    """An MCP server's query may hold its key."""
    shown = {"url": url, "upstream": route.upstream.partition("?")[0]}
    return route.model_dump(exclude={"version"}) | shown
