"""What `perdure demo --web` becomes. Its order comes in the environment, since it holds a key."""

import contextlib
import os
import socket

import uvicorn

from perdure_contracts import limits
from perdure_contracts.mission import LOBBY_VARIABLE, Lobby
from perdure_gateway.mission.lobby import build_lobby
from perdure_gateway.signin.site import Site

order = Lobby.model_validate_json(os.environ.pop(LOBBY_VARIABLE))
names = os.environ.get("PERDURE_ALLOWED_HOSTS", "").split(",")
config = uvicorn.Config(
    build_lobby(order, Site(os.environ.get("PERDURE_PUBLIC_URL"), names)),
    # Unlike httptools, it bounds a request's headers, and strangers may send them.
    http="h11",
    ws="none",
    log_level="error",
    proxy_headers=False,
    server_header=False,
    headers=[("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")],
    limit_concurrency=limits.MISSION_CONNECTIONS,
    timeout_graceful_shutdown=limits.DRAIN_SECONDS,
)
listener = socket.socket(fileno=order.listener)
listener.set_inheritable(False)
with contextlib.suppress(KeyboardInterrupt):
    uvicorn.Server(config).run([listener])
