"""What a release stored opens, whole, in this one. See docs/promises.md.

Never write a store again: a test that fails here needs a migration.
"""

import asyncio
import gzip
import json
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from perdure_contracts import limits
from perdure_guard.enrolled.folder import Folder
from tests.e2e.record.reading import events
from tests.promises.reading import lost, read_all, till
from tests.support.apps import Remote
from tests.support.guards import Laptop
from tests.support.waiting import eventually

STORES = Path(__file__).with_name("stores")


def test_a_changed_or_missing_value_counts_as_lost_and_a_new_one_does_not():
    then = {"a": [1, {"b": 2}]}
    assert lost(then, {"a": [1, {"b": 2, "c": 3}, 4], "d": 5}) == []
    for now in ({}, {"a": [1]}, {"a": [1, {"b": 3}]}, {"a": [{"b": 2}, 1]}):
        assert lost(then, now)


@pytest.mark.parametrize("release", sorted({"0.1.0", *(each.name for each in STORES.iterdir())}))
async def test_a_store_opens_whole_and_its_agents_and_guard_go_on(release, new_stack, tmp_path):
    store, stack = STORES / release, new_stack(start=False)
    expected = json.loads(gzip.decompress((store / "expected.json.gz").read_bytes()))
    export = tmp_path / "record.jsonl"
    export.write_bytes(gzip.decompress((store / "record.jsonl.gz").read_bytes()))
    stack.cli("record", "verify", export, "--key", expected["key"])
    expected["seen"]["holds"] = list(filter(is_still_kept, expected["seen"]["holds"]))
    stack.cli("restore", store / "cluster.backup")
    await asyncio.to_thread(stack.up)

    async with Remote(stack.url, expected["token"]) as remote:
        assert lost(expected["seen"], await read_all(remote)) == []

        front = till(remote, "front")
        assert await front.call("sell", item="more") == 8
        assert await front.call("give_back", amount=9000) == "denied"
        assert await till(remote, "suspect").call("give_back", amount=1) == "denied"
        assert await till(remote, "gone").call("state") == []
        await remote.complete(till(remote, "waiting").id, "closing", b"100")
        assert await till(remote, "waiting").result("close") == 142
        for agent in expected["seen"]["agents"]:
            assert (await remote.check_chain(agent))["ok"]

        async def spool_has_arrived():
            found = await events(remote, machine="laptop", kind="call")
            return [each.call.args["command"] for each in found][1:] == expected["spooled"]

        with laptop_from(store, tmp_path, stack.url) as laptop:
            laptop.start()
            await eventually(spool_has_arrived)
            assert laptop.verb("status")["workspace_faults"] == []
    stack.cli("record", "verify", "--key", expected["key"])


def is_still_kept(hold):
    """After that only the record has it."""
    age = datetime.now(UTC) - datetime.fromisoformat(hold["opened_at"])
    return age.days < limits.HOLD_DAYS - 1


def laptop_from(store, folder, url):
    laptop = Laptop(folder)
    with tarfile.open(store / "guard.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # From Python 3.11.4 on.
        archive.extractall(laptop.home.root)
    file = Path(Folder(laptop.home).enrolment)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"url": url}))
    return laptop
