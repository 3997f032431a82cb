"""The rows of "When the workspace is down" in docs/machines.md."""

import contextlib
import json
import os
import signal
import uuid
from pathlib import Path

import pytest

from perdure_contracts import limits, streams
from perdure_guard.enrolled.folder import Folder
from tests.e2e.record.reading import events
from tests.support.apps import unique
from tests.support.clients import Codex
from tests.support.guards import Laptop
from tests.support.waiting import eventually


async def arrival(machine, commands):
    async def has_all():
        assert await machine.commands() == commands
        return True

    await eventually(has_all)


@contextlib.contextmanager
def frozen(stack, role):
    (pid,) = stack.pids(role)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("state", ["cut", "silent"])
@pytest.mark.usefixtures("impatient")
async def test_without_the_gateway_rules_hold_and_held_calls_are_refused(machine, line, state):
    line.set(state)
    assert await machine.allows("ls")
    assert await machine.refuses("git push --force")
    assert "needs approval, and was not made" in (await machine.judge("lenient")).reason
    line.set("whole")
    await arrival(machine, ["ls", "git push --force", "lenient"])
    await eventually(lambda: machine.faults() == {})


@pytest.mark.usefixtures("impatient")
async def test_without_the_reviewer_a_held_call_is_refused(machine, stack):
    with frozen(stack, "reviewer"):
        assert "needs approval, and was not made" in (await machine.judge("lenient")).reason
        assert await machine.allows("ls")


async def test_without_the_record_entries_wait_and_calls_are_still_held(machine, stack):
    with frozen(stack, "record"):
        assert "perdure holds approve" in (await machine.judge("deploy")).reason
        await machine.seal()
        assert machine.gate.workspace.describe()["unsent"] > 0
    await arrival(machine, ["deploy"])


async def test_entries_survive_kills_and_lost_answers_and_arrive_once_in_order(
    admin, remote, line, tmp_path
):
    name, commands = unique(), ["echo 1", "git push --force", "echo 3"]
    token = admin.post("/v1/machines", json={"name": name}).json()["token"]

    def run(command):
        return laptop.hook("codex", Codex().call("s", "shell", command)[1]).returncode

    async def recorded():
        found = await events(remote, machine=name, kind="call")
        return [event.call.args["command"] for event in found]

    async def has(count):
        return len(await recorded()) >= count

    with Laptop(tmp_path) as laptop:
        laptop.verb("enrol", url=line.url, token=token)
        line.set("cut")
        assert run(commands[0]) == 0
        assert len(laptop.record(kind="call")) == 1
        laptop.kill()
        assert run(commands[1]) == 2  # By the hook itself, from the rules on disk.
        laptop.wait_for_daemon()
        line.set("deaf")
        await eventually(lambda: has(1))
        laptop.kill()
        line.set("whole")
        assert run(commands[2]) == 0
        await eventually(lambda: has(3))
        laptop.wait_for_daemon()
        await eventually(lambda: laptop.verb("status")["unsent"] == 0)
    assert await recorded() == commands


async def test_a_full_spool_stops_work_only_where_the_machine_fails_closed(
    machine, line, monkeypatch
):
    await eventually(lambda: machine.recorded("report"))
    line.set("cut")
    monkeypatch.setattr(limits, "SPOOL_BYTES", 1)
    assert await machine.allows("echo 1")
    await machine.seal()
    assert "may go unrecorded" in machine.faults()["spool-full"]["detail"]
    assert await machine.allows("echo 2")
    assert await machine.refuses("git push --force")

    machine.home.write(machine.home.closed_mark, b"")
    assert "no room to record" in (await machine.judge("echo 3")).reason
    assert "calls are refused" in machine.faults()["spool-full"]["detail"]
    monkeypatch.setattr(limits, "SPOOL_BYTES", limits.MIB)
    line.set("whole")
    await eventually(machine.gate.inbox.admits_calls)
    assert await machine.allows("echo 4")
    await machine.seal()

    async def has_all():
        made = ["echo 1", "echo 2", "git push --force", "echo 3", "echo 4"]
        return await machine.commands() == made

    await eventually(has_all)
    assert [each.action for each in await machine.recorded("alert")] == ["spool-full"]


async def roll_back(stack, nats, storage, sequence):
    """As its operator could: the record is cut short, and goes on under the same key."""
    jetstream = nats.jetstream()
    with frozen(stack, "record"):
        config = (await jetstream.stream_info(streams.RECORD)).config
        batches = [each async for each in storage.messages.each(streams.RECORD)]
        await jetstream.delete_stream(streams.RECORD)
        config.metadata = {streams.IDENTITY: uuid.uuid4().hex}
        await jetstream.add_stream(config)
        for batch in batches[:sequence]:
            await jetstream.publish(batch.subject, batch.body)
        (pid,) = stack.pids("record")
        os.kill(pid, signal.SIGKILL)
    await eventually(lambda: stack.status().ready and stack.pids("record") != [pid])


async def test_a_rewritten_record_raises_an_alert_and_gets_its_entries_again(
    enrol, stack, admin, nats, storage
):
    machine = await enrol()
    enrolled = (await nats.jetstream().stream_info(streams.RECORD)).state.last_seq
    async with machine.running():
        await machine.judge("echo embarrassing")
        await arrival(machine, ["echo embarrassing"])
        await eventually(lambda: machine.gate.workspace.describe()["unsent"] == 0)
        assert machine.faults() == {}
    held = json.loads(Path(Folder(machine.home).receipt).read_text())["checkpoint"]

    await roll_back(stack, nats, storage, enrolled)
    # It grows past its former size, so that only a proof can tell.
    await eventually(lambda: admin.get("/v1/record/checkpoint").is_success)
    former = int(held.split("\n")[1])
    while admin.get("/v1/record/checkpoint").raise_for_status().json()["size"] <= former:
        admin.post("/v1/record/entries/0/corrections", json={"text": "Filler."})

    async with machine.running():
        [alert] = await eventually(lambda: machine.recorded("alert"))
        assert (alert.action, alert.severity) == ("record-rewritten", "critical")
        assert "do not start with" in machine.faults()["record-rewritten"]["detail"]
        await eventually(lambda: "record-rewritten" in str(machine.view()["report"]))
        await arrival(machine, ["echo embarrassing"])
    assert json.loads(Path(Folder(machine.home).evidence).read_text())["checkpoint"] == held
