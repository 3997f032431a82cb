"""nats-server, which holds the only copy of the truth."""

import hmac
import json
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from perdure_cli.servers import Binary
from perdure_cli.stack import files
from perdure_cli.stack.ports import LOOPBACK
from perdure_cli.stack.program import HERE, Program, Site
from perdure_contracts import limits
from perdure_contracts.names import NATS_ADMIN

_ROUTE_USER = "route"
_LOGIN_SECONDS = 10


class Routes(NamedTuple):
    """Where the nodes of a cluster reach each other, each as `host:port`."""

    own: str
    every: Sequence[str]


class Nats(Program):
    """`password` is the admin's. The other users' are derived from it, and do not reveal it."""

    user = NATS_ADMIN

    def __init__(
        self,
        binary: Binary,
        folder: Path,
        port: int,
        password: str,
        log: Path,
        routes: Routes | None = None,
        site: Site = HERE,
    ) -> None:
        super().__init__("nats", port, log, site)
        self.folder = folder
        self.password = password
        self.url = nats_url(port, site.host)
        self._binary = binary
        self._routes = routes

    @property
    def env(self) -> dict[str, str]:
        """How the admin reaches it."""
        return self.env_of(NATS_ADMIN)

    def env_of(self, user: str) -> dict[str, str]:
        return {
            "PERDURE_NATS_URL": self.url,
            "PERDURE_NATS_USER": user,
            "PERDURE_NATS_PASSWORD": self.password_of(user),
        }

    def password_of(self, user: str) -> str:
        if user == NATS_ADMIN:
            return self.password
        return hmac.new(self.password.encode(), user.encode(), "sha256").hexdigest()

    def is_ready(self) -> bool:
        # It greets clients only after JetStream has recovered its streams.
        try:
            with socket.create_connection((self.site.host, self.port), timeout=1) as connection:
                return connection.recv(4) == b"INFO"
        except OSError:
            return False

    def configuration(self) -> dict[str, object]:
        # Imported late: it brings every contract, and only the supervisor needs it.
        from perdure_contracts.permissions import USERS, nats_users

        users = nats_users({user: self.password_of(user) for user in USERS})
        settings: dict[str, object] = {
            "listen": f"{self.site.host}:{self.port}",
            "authorization": {"users": users, "timeout": _LOGIN_SECONDS},
            "max_payload": limits.MESSAGE_BYTES,
            # The default syncs every two minutes, and so loses writes that it has acknowledged.
            "jetstream": {"sync_interval": "always"},
        }
        if self._routes:
            settings |= {"server_name": self.name, "cluster": self._cluster(self._routes)}
        return settings

    def _cluster(self, routes: Routes) -> dict[str, object]:
        password = self.password_of(_ROUTE_USER)
        return {
            "name": "perdure",
            "listen": routes.own,
            "authorization": {"user": _ROUTE_USER, "password": password, "timeout": _LOGIN_SECONDS},
            "routes": [f"nats-route://{_ROUTE_USER}:{password}@{peer}" for peer in routes.every],
            "no_advertise": True,
            # Until a frozen node's routes are dropped, requests go on to the clients that it had.
            "ping_interval": "1s",
            "ping_max": 3,
        }

    def _launch(self) -> subprocess.Popen[bytes]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        config = self.folder / "server.conf"
        files.write_private(config, json.dumps(self.configuration(), indent=2))
        command = [self._binary.path, "--config", config, "--store_dir", self.folder]
        return self._spawn([str(word) for word in command], self._binary.env)


def nats_url(port: int, host: str = LOOPBACK) -> str:
    return f"nats://{host}:{port}"


def node_names(nodes: int) -> list[str]:
    """Each names a node's port and its log. In a cluster, it is also the server's name."""
    return ["nats"] if nodes == 1 else [f"nats-{number}" for number in range(1, nodes + 1)]
