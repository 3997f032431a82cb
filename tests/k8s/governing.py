"""Rules, holds and the record of an installation, as their users reach them."""

import asyncio
import contextlib
import json
from pathlib import Path

from perdure_cli.app_folder import read_app
from tests.k8s.callers import APP
from tests.support.apps import Remote
from tests.support.waiting import eventually, until

RULES = Path(__file__).with_name("rules.yaml")
PAYEE = "ada@example.com"


async def hold_a_payment(installation):
    """Returns the agent and the key of the invocation that waits."""
    installation.cli("rules", "apply", RULES)
    async with Remote(*installation.address()) as api:
        await api.deploy(read_app(APP))
        agent = api.agent("load/Counter")
        key = await agent.send("pay", to=PAYEE, amount=900)
    await eventually(lambda: _holds_of(installation, agent.id), "a hold")
    return agent.id, key


async def approve(installation, agent, key):
    """Returns the invocation's result."""
    (hold,) = await eventually(lambda: _holds_of(installation, agent), "the hold")
    installation.cli("holds", "approve", hold["id"])
    async with Remote(*installation.address()) as api:
        return json.loads(await api.result(agent, key))


def recorded(installation, agent, kind):
    """Waits until the record has such events, and returns them."""
    search = ("record", "search", f"--session={agent}", f"--kind={kind}", "--json")
    lines = until(lambda: installation.cli(*search).splitlines(), f"a {kind} in the record")
    return [json.loads(line)["event"] for line in lines]


@contextlib.contextmanager
def record_goes_on(first, last, folder):
    """The record of `last` must verify at the end, and be that of `first` with more entries."""
    key, checkpoint = folder / "record.pub", folder / "record.checkpoint"
    key.write_text(first.cli("record", "keys"))
    checkpoint.write_text(first.cli("record", "checkpoint"))
    yield
    until(lambda: last.cli("record", "checkpoint") != checkpoint.read_text(), "the record to grow")
    print(last.cli("record", "verify", "--key", key, "--checkpoint", checkpoint))


async def _holds_of(installation, agent):
    listed = await asyncio.to_thread(installation.cli, "holds", "list", "--json")
    return [hold for hold in json.loads(listed) if hold["call"]["session"]["id"] == agent]
