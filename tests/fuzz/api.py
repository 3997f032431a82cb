"""The HTTP API of a stack of its own: damaged requests, then schemathesis with the OpenAPI.

No answer may be a 5xx, each must be as that document says, and no service may log a traceback.
The stack has a network of loopback alone, so no address in a request can lead anywhere.
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.peers.network import leave_the_hosts
from perdure._policy import Policy
from perdure_cli import servers
from perdure_cli.app_folder import read_app
from tests.fuzz import damaged_requests
from tests.support.apps import Remote
from tests.support.holds import held
from tests.support.models import hide_installed_models
from tests.support.stack import stack_factory

ROOT = Path(__file__).parents[2]
SETTINGS = Path(__file__).with_name("schemathesis.toml")
_OF_EACH = 10
_RULES = b"rules: [{id: large, when: tool.name == 'refund', action: ask, wait: 1h}]"


def fuzz(seconds, folder):
    """Whether all held."""
    for server in (servers.NATS, servers.POSTGRES):
        servers.require(server)
    leave_the_hosts()
    hide_installed_models()
    with stack_factory() as new_stack:
        stack = new_stack()
        kept = folder / "stack.log"
        stack.logs = lambda: f"The services' logs are in {kept}."
        hold = asyncio.run(_furnish(stack))
        outcomes = [
            damaged_requests.fuzz(stack, seconds),
            # A timed run that is short, or on a busy machine, reaches only the first operations.
            _by_schema(stack, hold, folder, "--phases=fuzzing", f"--max-examples={_OF_EACH}"),
            _by_schema(stack, hold, folder, f"--max-time={seconds}"),
        ]
        logs = "".join(log.read_text(errors="replace") for log in stack.home.glob("logs/*.log"))
        kept.write_text(logs)
    if has_raised := "Traceback" in logs:
        print("A service logged a traceback.")
    return all(outcomes) and not has_raised


def _by_schema(stack, hold, folder, *options):
    command = [sys.executable, "-m", "schemathesis.cli", "--config-file", SETTINGS, "run"]
    command += [ROOT / "contracts/generated/openapi.json", "--url", stack.url, *options]
    env = os.environ | {"TOKEN": stack.token, "HOLD": hold}
    sys.stdout.flush()
    return not subprocess.run(command, cwd=folder, env=env).returncode


async def _furnish(stack):
    """Or nearly every request would end at a 404. Returns the id of a hold."""
    async with Remote.of(stack) as remote:
        await remote.deploy(read_app(ROOT / "tests/promises/shop"))
        await Policy(remote).apply(_RULES)
        for name in ("front", "back"):
            await remote.agent("shop/Till", name).call("sell", key="sale", item="tape")
        await (waiting := remote.agent("shop/Till", "waiting")).send("give_back", amount=1)
        return await held(waiting)
