"""A record service on a NATS and a PostgreSQL of its own, with no other service."""

import contextlib
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from perdure_cli import servers
from perdure_cli.stack.nats import Nats
from perdure_cli.stack.ports import Ports
from perdure_cli.stack.postgres import Postgres
from perdure_cli.stack.program import Program
from perdure_cli.stack.services import Service
from perdure_ledger.key_files import new_key
from perdure_ledger.signing import signer_of


@contextlib.contextmanager
def record_service() -> Iterator[tuple[Nats, Postgres, Service]]:
    """The servers run. The service is the caller's to start, once there are streams."""
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="perdure-bench-")))
        ports, password = cleanup.enter_context(Ports()), secrets.token_hex(16)
        nats_binary, postgres_binary = map(servers.require, (servers.NATS, servers.POSTGRES))
        server = Nats(nats_binary, folder / "nats", ports.claim(), password, folder / "nats.log")
        postgres = Postgres(
            postgres_binary, folder / "postgres", ports.claim(), password, folder / "postgres.log"
        )
        settings = {
            "PERDURE_DATABASE_URL": postgres.url(),
            "PERDURE_RECORD_KEY": new_key(),
            "PERDURE_REDACTION_KEY": new_key(),
            "PERDURE_POLICY_PUBLIC_KEY": signer_of(new_key()).public_key,
        }
        service = Service(
            "record", server.env_of("record") | settings, ports.claim(), folder / "log"
        )
        for program in (server, postgres, service):
            cleanup.callback(program.stop)
        server.start()
        postgres.start()
        yield server, postgres, service


def cpu_seconds(program: Program) -> float:
    """With its children's."""
    assert program.process
    root, total = psutil.Process(program.process.pid), 0.0
    for process in (root, *root.children()):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total
