"""Who may call the port, and which route a request is for."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Generator
from functools import lru_cache, partial
from http import HTTPStatus
from typing import Any

import uvicorn

from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_guard import routes, stored
from perdure_guard.decisions import Gating
from perdure_guard.home import GuardHome
from perdure_guard.loopback.inbound import Declined, Inbound, Receive, Send
from perdure_guard.loopback.upstream import Unreachable, Upstream, is_loopback
from perdure_guard.mcp import oauth
from perdure_guard.mcp.streamable import Streamable
from perdure_guard.proxies.proxy import Proxy
from perdure_guard.proxies.sightings import Watcher

_NO_ROUTE = "There is no such route. `perdure proxy list` shows those that there are."


class App:
    def __init__(self, home: GuardHome, gate: Gating, watcher: Watcher | None) -> None:
        self._home = home
        self._gate = gate
        self._watcher = watcher
        self._upstream = Upstream()
        self._file_of = lru_cache(limits.LOOPBACK_CONNECTIONS)(partial(routes.file_of, home))
        self._served: dict[str, Streamable | Proxy] = {}

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        inbound = Inbound(scope, receive, send)
        try:
            _check_caller(inbound)
            served, rest = self._find(inbound.path)
            await served.serve(inbound, rest)
        except Declined as declined:
            await inbound.decline(declined.status, str(declined))
        except (Unreachable, Refusal) as error:
            await inbound.decline(HTTPStatus.BAD_GATEWAY, str(error))
        except asyncio.CancelledError:
            if not inbound.has_left:
                raise
        finally:
            inbound.stop_watching()

    def _find(self, path: str) -> tuple[Streamable | Proxy, str]:
        """What serves the path, and the rest of the path."""
        # A well-known name goes between the host and the path that it is about.
        known = next(filter(path.startswith, oauth.WELL_KNOWN), "")
        if not (found := routes.PATH.fullmatch(path.removeprefix(known))):
            raise Declined(HTTPStatus.NOT_FOUND, _NO_ROUTE)
        token, file = found["token"], self._file_of(found["token"])
        if not os.access(file, os.F_OK):
            self._served.pop(token, None)
        elif token not in self._served and (route := stored.read(routes.Route, file)):
            self._served[token] = self._server_for(route, token)
        served = self._served.get(token)
        if not served or served.route.kind != found["kind"] or (known and found["kind"] != "mcp"):
            raise Declined(HTTPStatus.NOT_FOUND, _NO_ROUTE)
        return served, known + (found["rest"] or "")

    def _server_for(self, route: routes.Route, token: str) -> Streamable | Proxy:
        if route.kind == "mcp":
            return Streamable(route, f"/mcp/{token}", self._home, self._gate, self._upstream)
        return Proxy(route, self._gate, self._upstream, self._watcher)

    async def close(self) -> None:
        self._upstream.close()
        for served in self._served.values():
            if isinstance(served, Proxy):
                await served.finish()


def _check_caller(inbound: Inbound) -> None:
    """A page can make a browser call loopback, by its address or by a name that it controls."""
    host, origin = inbound.headers.get("host", ""), inbound.headers.get("origin")
    if not is_loopback(f"http://{host}") or not (origin is None or is_loopback(origin)):
        text = "Only programs on this machine may call the guard. Use its URL as it was printed."
        raise Declined(HTTPStatus.FORBIDDEN, text)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield


async def run(
    listener: socket.socket, home: GuardHome, gate: Gating, watcher: Watcher | None
) -> None:
    app = App(home, gate, watcher)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        # A line of it would hold the route's token, and the key in `?key=`.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        limit_concurrency=limits.LOOPBACK_CONNECTIONS,
        timeout_keep_alive=limits.KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=limits.MCP_STOP_SECONDS,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
        await app.close()
