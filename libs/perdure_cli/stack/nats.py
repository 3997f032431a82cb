"""nats-server, which holds the only copy of the truth."""

import json
import socket
import subprocess
from pathlib import Path

from perdure_cli.servers import Binary
from perdure_cli.stack import files
from perdure_cli.stack.ports import LOOPBACK
from perdure_cli.stack.program import Program
from perdure_contracts import limits


class Nats(Program):
    user = "perdure"

    def __init__(self, binary: Binary, folder: Path, port: int, password: str, log: Path) -> None:
        super().__init__("nats", port, log)
        self.folder = folder
        self.password = password
        self.url = f"nats://{LOOPBACK}:{port}"
        self._binary = binary

    @property
    def env(self) -> dict[str, str]:
        """How a service reaches it."""
        return {
            "PERDURE_NATS_URL": self.url,
            "PERDURE_NATS_USER": self.user,
            "PERDURE_NATS_PASSWORD": self.password,
        }

    def is_ready(self) -> bool:
        # It greets clients only after JetStream has recovered its streams.
        try:
            with socket.create_connection((LOOPBACK, self.port), timeout=1) as connection:
                return connection.recv(4) == b"INFO"
        except OSError:
            return False

    def _launch(self) -> subprocess.Popen[bytes]:
        settings = {
            "listen": f"{LOOPBACK}:{self.port}",
            "authorization": {"user": self.user, "password": self.password, "timeout": 10},
            "max_payload": limits.MESSAGE_BYTES,
            # The default syncs every two minutes, and so loses writes that it has acknowledged.
            "jetstream": {"sync_interval": "always"},
        }
        self.folder.mkdir(mode=0o700, exist_ok=True)
        config = self.folder / "server.conf"
        files.write_private(config, json.dumps(settings, indent=2))
        command = [self._binary.path, "--config", config, "--store_dir", self.folder]
        return self._spawn([str(word) for word in command], self._binary.env)
