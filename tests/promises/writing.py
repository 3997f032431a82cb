"""Writes a small store of this release, with something of every kind in it.

Its keys and tokens are made here, and open nothing else. Nothing in it may fall due.
"""

import asyncio
import gzip
import json
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from perdure._holds import Holds
from perdure._policy import Policy
from perdure_cli.app_folder import read_app
from perdure_contracts.tokens import Role
from tests.e2e.machines.lines import Line
from tests.e2e.record.reading import events
from tests.promises.reading import read_all, till
from tests.support.apps import Remote
from tests.support.clients import Codex
from tests.support.guards import Laptop
from tests.support.holds import held
from tests.support.stack import stack_factory
from tests.support.waiting import eventually

SENT, SPOOLED = ["echo sent"], ["echo spooled", "git push --force"]

_EAGER_ARCHIVE = {"PERDURE_ARCHIVE_SECONDS": "0.2", "PERDURE_ARCHIVE_ENTRIES": "1"}
_RULES = b"""
rules:
  - {id: forced, when: 'commands.exists(c, "--force" in c.args)', action: block}
  - {id: large, when: tool.name == "refund" && args.amount > 500, action: ask, wait: 1h}
  - {id: huge, when: tool.name == "refund" && args.amount > 5000, action: block}
"""


async def write(folder):
    with stack_factory() as new_stack, tempfile.TemporaryDirectory() as home:
        stack = await asyncio.to_thread(new_stack, env=_EAGER_ARCHIVE)
        async with Remote.of(stack) as remote:
            token = await _govern(remote)
            await _trade(remote)
            await _use_a_guard(remote, stack, Path(home))
            await eventually(lambda: _is_archived(stack))
            seen = await read_all(remote)
        folder.mkdir()
        export = stack.cli("record", "export", "-", text=False).stdout
        (folder / "record.jsonl.gz").write_bytes(gzip.compress(export))
        key = stack.cli("record", "keys").stdout.strip()
        stack.cli("backup", folder / "cluster.backup")
        _pack(Path(home, ".perdure"), folder / "guard.tar.gz")
    notes = {"token": token, "key": key, "spooled": SPOOLED, "seen": seen}
    (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(notes).encode()))


async def _govern(remote):
    policy = Policy(remote)
    await policy.apply(b"rules: []")
    await policy.apply(_RULES)
    await policy.set_settings(patterns={"order": r"ORD-\d{6}"})
    await policy.impose("lockdown", "agent", "shop/Till/suspect", force=True)
    await remote.set_secret("combination", "10-20-12")
    return (await remote.create_token("keeper", Role.ADMIN))["token"]


async def _trade(remote):
    await remote.deploy(read_app(Path(__file__).with_name("shop")))
    front, back, waiting = (till(remote, name) for name in ("front", "é back/1", "waiting"))
    for item in ("tape", "string", "ORD-123456", "卵", "glue", "twine", "paper"):
        await front.call("sell", item=item)
    for item in ("a large value " * 5000, "undone"):
        await back.call("sell", item=item)
    await remote.revert(back.id)
    await remote.fork(back.id, "copy")
    assert await back.call("give_back", amount=9000) == "denied"
    key = await back.send("give_back", amount=900)
    await Holds(remote).decide(await held(back), "approve", "Checked.")
    await back.result(key)
    await remote.grant(back.id, {"upperBound": {"negative": ["env(?agent) @ ?agent : read : X"]}})
    await remote.schedule(front.id, "close", b"{}", "later", at=datetime(2999, 1, 1, tzinfo=UTC))
    await waiting.call("sell", item="tape")
    await waiting.send("close", key="close")
    await waiting.logged("start", 3)
    await till(remote, "gone").call("give_back", amount=1)
    await remote.delete_agent("shop/Till/gone")


async def _use_a_guard(remote, stack, home):
    def run(commands):
        for command in commands:
            laptop.hook("codex", Codex().call("s", "shell", command)[1])

    invited = json.loads(stack.cli("machines", "invite", "laptop", "--json").stdout)
    with Line(stack.url) as line, Laptop(home) as laptop:
        laptop.verb("enrol", url=line.url, token=invited["token"])
        run(SENT)
        await eventually(lambda: events(remote, machine="laptop", kind="call"))
        line.set("cut")
        run(SPOOLED)
        assert len(laptop.record(kind="call")) == len(SENT + SPOOLED)


async def _is_archived(stack):
    async with stack.nats() as nats:
        return (await nats.jetstream().stream_info("ARCHIVE")).state.messages


def _pack(home, file):
    def kept(entry):
        is_stored = not Path(entry.name).name.startswith(("daemon.", "control."))
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False) if is_stored else None

    with tarfile.open(file, "w:gz") as archive:
        archive.add(home / "guard", "guard", filter=kept)
