"""Our own services. The CLI knows them only by name, and runs each as a process."""

import http.client
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from perdure_cli.stack.program import HERE, Program, Site

SERVICES = ("oplog", "executor", "gateway", "policy", "reviewer")


def python_command(module: str) -> list[str]:
    # -P keeps the working folder off sys.path, where a user's nats.py would shadow the real one.
    return [sys.executable, "-P", "-m", module]


def service_command(name: str) -> list[str]:
    return python_command(f"perdure_{name}")


class Service(Program):
    """`port` is where it answers health probes."""

    def __init__(
        self, role: str, env: Mapping[str, str], port: int, log: Path, site: Site = HERE
    ) -> None:
        super().__init__(role, port, log, site)
        self.env = {**env, "PERDURE_HEALTH_HOST": site.host, "PERDURE_HEALTH_PORT": str(port)}

    def is_ready(self) -> bool:
        connection = http.client.HTTPConnection(self.site.host, self.port, timeout=1)
        try:
            connection.request("GET", "/readyz")
            response = connection.getresponse()
            response.read()
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
        return response.status == http.HTTPStatus.OK

    def _launch(self) -> subprocess.Popen[bytes]:
        return self._spawn(service_command(self.role), self.env)
