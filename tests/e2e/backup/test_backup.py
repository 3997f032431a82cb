"""Whole stacks, backed up while they work and restored elsewhere."""

import asyncio
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from perdure._holds import Holds
from perdure._policy import Policy
from perdure.errors import InvocationFailed
from perdure_cli.app_folder import read_app
from perdure_cli.backup.jetstream import describe_all
from perdure_cli.stack import files
from perdure_cli.stack.home import Home
from perdure_contracts.tokens import Role
from tests.support.apps import Remote
from tests.support.holds import held
from tests.support.outside import run_outside
from tests.support.waiting import eventually

HERE = Path(__file__).parent
EAGER_ARCHIVE = {"PERDURE_ARCHIVE_SECONDS": "0.2", "PERDURE_ARCHIVE_ENTRIES": "1"}
ACCOUNTS = [f"account-{number}" for number in range(6)]
CLERKS = [f"teller-{number}" for number in range(4)]
MEMO = "a large value " * 20_000
RULES = b"""
rules:
  - {id: thieves, when: session.id.endsWith("/thief"), action: block}
  - {id: juniors, when: session.id.endsWith("/junior"), action: ask, wait: 2d}
"""


def account(remote, name):
    return remote.agent("bank/Account", name)


def clerk(remote, name):
    return remote.agent("bank/Clerk", name)


async def listed(stack):
    listing = await asyncio.to_thread(stack.cli, "agent", "list", "--json")
    return {agent["agent"].rpartition("/")[2] for agent in json.loads(listing.stdout)}


async def streams_of(stack):
    async with stack.nats() as nats:
        return await describe_all(nats)


async def give_everyone_work(remote, outside):
    await remote.deploy(read_app(HERE / "bank"))
    await remote.set_secret("combination", "10-20-12")
    await account(remote, "saver").call("add", key="first", cents=1, memo=MEMO)
    for _ in range(9):
        await account(remote, "saver").call("add", cents=1)
    await clerk(remote, "writer").call("write", text="in a file")
    await clerk(remote, "sleeper").send("nap", key="nap", seconds=86400)
    webhook = await clerk(remote, "listener").call("address")
    await clerk(remote, "listener").send("listen", key="listen")
    outside.hold("wire")
    await clerk(remote, "payer").send("pay", key="pay", port=outside.port)
    await outside.seen("wire")
    for name in CLERKS:
        await clerk(remote, name).send("shuffle", key="shuffle", accounts=ACCOUNTS)
    for name in CLERKS:
        await clerk(remote, name).logged("end", 6)
    return urlsplit(webhook).path


async def govern(remote, outside):
    """Rules, a lockdown, and a call that waits for a decider."""
    await Policy(remote).apply(RULES)
    await Policy(remote).impose("lockdown", "agent", clerk(remote, "suspect").id, force=True)
    await clerk(remote, "junior").send("pay", key="pay", port=outside.port)
    await held(clerk(remote, "junior"))


async def check_the_policy(remote, outside):
    for name, why in (("thief", "thieves"), ("suspect", "lock")):
        with pytest.raises(InvocationFailed, match=why):
            await clerk(remote, name).call("pay", port=outside.port)
    payments = len(outside.keys("wire"))
    await Holds(remote).decide(await held(clerk(remote, "junior")), "approve", "")
    assert await clerk(remote, "junior").result("pay") == payments + 1
    assert (await Policy(remote).apply(b"rules: []"))["revision"] == 2


async def close_the_bank(remote):
    """Every transfer that was under way is finished, and none is lost or made twice."""
    for name in CLERKS:
        await remote.complete(clerk(remote, name).id, "closing", b"true")
    moves = [await clerk(remote, name).result("shuffle") for name in CLERKS]
    logs = [await account(remote, name).log("invoke") for name in ACCOUNTS]
    assert sum(map(len, logs)) == 2 * sum(moves)
    balances = [(await account(remote, name).call("statement"))[0] for name in ACCOUNTS]
    assert any(balances)
    assert sum(balances) == 0


async def check_what_was_stored(remote):
    saver = account(remote, "saver")
    assert await saver.call("add", key="first", cents=1, memo=MEMO) == 1
    assert await saver.call("statement") == [10, MEMO]
    assert len(await saver.log("invoke")) == 10
    assert (await remote.check_chain(saver.id))["ok"]
    assert await clerk(remote, "writer").read("/workspace/notes") == "in a file"
    assert await clerk(remote, "sleeper").status() == "running"


@pytest.mark.timeout(400)
async def test_a_busy_stack_is_restored_on_three_nodes_and_from_there_on_one(new_stack, tmp_path):
    file = tmp_path / "busy.backup"
    first = new_stack(env=EAGER_ARCHIVE)
    async with run_outside() as outside:
        async with Remote.of(first) as remote:
            webhook = await give_everyone_work(remote, outside)
            await govern(remote, outside)
            token = (await remote.create_token("till", Role.ADMIN))["token"]

            async def saver_is_archived():
                async with first.nats() as nats:
                    info = await nats.jetstream().stream_info("ARCHIVE", "archive.>")
                return any(subject.endswith("/saver") for subject in info.state.subjects or ())

            await eventually(saver_is_archived)
            assert "so keep it as" in (await asyncio.to_thread(first.cli, "backup", file)).stdout
            await account(remote, "too-late").call("add", cents=1)
            for name in CLERKS:  # Their work from here on would only slow the rest.
                await remote.complete(clerk(remote, name).id, "closing", b"true")
        everyone = await listed(first) - {"too-late"}
        assert "holds data" in first.cli("restore", file, check=False).stderr
        assert first.status().ready
        first.down()

        second = new_stack(start=False)
        assert second.cli("restore", file, "--nats-nodes", 3).stderr == ""
        outside.release()
        await asyncio.to_thread(second.up)
        # With another key the policy would be taken over, and all that follows would still pass.
        assert Home(second.home).secrets().policy_key == Home(first.home).secrets().policy_key
        assert {i["config"]["num_replicas"] for i in (await streams_of(second)).values()} == {3}
        async with Remote(second.url, token) as remote, httpx.AsyncClient(trust_env=False) as web:
            await close_the_bank(remote)
            await check_what_was_stored(remote)
            assert await clerk(remote, "payer").result("pay") == 2
            assert len(set(outside.keys("wire"))) == 1
            assert await clerk(remote, "writer").call("open_safe") == 42
            assert (await web.post(second.url + webhook, json=7)).is_success
            assert await clerk(remote, "listener").result("listen") == 7
            assert await listed(second) == everyone
            await check_the_policy(remote, outside)
        everyone = await listed(second)

    # Back into the first home, whose PostgreSQL still lists an agent that the backup lacks.
    data = second.cli("backup", "-", text=False).stdout
    second.down()
    files.remove_tree(Home(first.home).nats)
    first.cli("restore", "-", input=data)
    first.up()
    assert await listed(first) == everyone
    assert {info["config"]["num_replicas"] for info in (await streams_of(first)).values()} == {1}
    async with Remote.of(first) as remote:
        await check_what_was_stored(remote)


async def test_a_backup_of_format_1_restores_over_a_stack_that_has_only_been_started(new_stack):
    """The file holds no key, no secret and no token. Never make it again."""
    stack = new_stack()
    said = stack.cli("restore", HERE / "format-1.backup").stderr
    assert "Stopping the stack" in said
    assert re.search(r'SECRETS_KEY is not the key .* Make "secrets_key" in .*secrets.json', said)
    assert re.search(r"POLICY_KEY could not be checked.* must take the policy over", said)
    stack.up()
    async with Remote.of(stack) as remote:
        await check_what_was_stored(remote)
        assert await clerk(remote, "napper").result("nap") == "awake"
        assert await account(remote, "late").call("statement") == [5, ""]


def test_a_home_that_is_refused_or_stopped_is_left_with_nothing_running(new_stack, tmp_path):
    stack, file = new_stack(start=False), tmp_path / "backup"
    assert "nothing to back up" in stack.cli("backup", file, check=False).stderr
    data = (HERE / "format-1.backup").read_bytes()
    assert b"cut off" in stack.cli("restore", "-", input=data[:-1], check=False).stderr
    assert not Home(stack.home).nats.exists()

    restored = json.loads(stack.cli("restore", "-", "--json", input=data).stdout)
    made = json.loads(stack.cli("backup", file, "--no-keys", "--json").stdout)
    assert (made["streams"], made["keys"]) == (restored["streams"], [])
    assert Home(stack.home).secrets().secrets_key.encode() not in file.read_bytes()
    assert "holds data" in stack.cli("restore", file, check=False).stderr
    assert stack.processes() == []

    elsewhere = stack.env | {"PERDURE_URL": stack.home.as_uri()}
    assert "PERDURE_NATS_URL" in stack.cli("backup", file, check=False, env=elsewhere).stderr
