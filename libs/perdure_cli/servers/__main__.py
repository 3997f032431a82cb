"""`python -m perdure_cli.servers` installs the servers that are missing, and starts nothing."""

from perdure_cli import output
from perdure_cli.servers import NATS, POSTGRES, require
from perdure_contracts.problems import Refusal

try:
    for server in (NATS, POSTGRES):
        binary = require(server)
        output.say(f"{server.title} {binary.version} is at {binary.path}")
except Refusal as refusal:
    output.complain(refusal.detail)
    raise SystemExit(1) from None
