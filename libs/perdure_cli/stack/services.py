"""Our own services. The CLI knows them only by name, and runs each as a process."""

import http.client
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from perdure_cli.stack.forks import Forks, python_command
from perdure_cli.stack.program import HERE, Child, Program, Site

SERVICES = ("oplog", "executor", "gateway", "policy", "reviewer", "record", "redaction")


def has_models() -> bool:
    """Whether `perdure[models]` is installed. If not, a redaction service would only idle."""
    return all(map(find_spec, ("torch", "transformers")))


def service_command(name: str) -> list[str]:
    return python_command(f"perdure_{name}")


class Service(Program):
    """`port` is where it answers health probes."""

    def __init__(
        self,
        role: str,
        env: Mapping[str, str],
        port: int,
        log: Path,
        site: Site = HERE,
        forks: Forks | None = None,
    ) -> None:
        super().__init__(role, port, log, site)
        self._forks = None if site.launcher else forks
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

    def _launch(self) -> Child:
        forked = self._forks and self._forks.fork(f"perdure_{self.role}", self.env, self.log)
        return forked or self._spawn(service_command(self.role), self.env)
