"""The local stack: NATS, PostgreSQL and every service, each a process under one supervisor."""

from perdure_cli.stack.local import LocalStack, Status
from perdure_cli.stack.processes import Process

__all__ = ["LocalStack", "Process", "Status"]
