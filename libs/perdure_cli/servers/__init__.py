"""Finds nats-server and PostgreSQL on this machine, or installs them in the user's cache."""

from perdure_cli.servers.binary import Binary
from perdure_cli.servers.catalogue import NATS, POSTGRES, Server
from perdure_cli.servers.locate import find, require

__all__ = ["NATS", "POSTGRES", "Binary", "Server", "find", "require"]
