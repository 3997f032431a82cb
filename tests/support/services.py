"""One real service, as a process, without the rest of the stack."""

import atexit
import contextlib
import tempfile
from pathlib import Path

from perdure_cli.stack.forks import Forks
from perdure_cli.stack.ports import Ports
from perdure_cli.stack.services import Service

_FORKS = Forks()
atexit.register(_FORKS.close)


@contextlib.contextmanager
def free_port():
    """A port that no other test is given until the block ends."""
    with Ports() as ports:
        yield ports.claim()


@contextlib.contextmanager
def run_service(name, env):
    """Yields the service once it is ready, and prints its log afterwards, for a failed test.

    It has .process.pid, .port (for health probes), .log (a path), .kill(), .stop() and .start().
    """
    with tempfile.TemporaryDirectory(prefix="perdure-test-") as folder, free_port() as port:
        settings = {variable: str(value) for variable, value in env.items()}
        port = int(settings.get("PERDURE_HEALTH_PORT", port))
        service = Service(name, settings, port, Path(folder, f"{name}.log"), forks=_FORKS)
        try:
            service.start()
            yield service
        finally:
            service.stop()
            print(service.log.read_text(errors="replace"))
