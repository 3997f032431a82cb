"""Each event of a machine is signed once, whichever process is down or is killed."""

import asyncio
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool
from perdure_contracts.record import Event
from perdure_guard.gate import Gate
from perdure_guard.journal import Journal
from tests.support.clients import CLIENTS
from tests.unit.guard.conftest import Hooks
from tests.unit.guard.test_gate import CLAUDE, COPILOT, by_mcp, shell

KILLED_AT_ITS_ANSWER = """
import asyncio, os, signal, sys
from perdure_contracts.calls import Call, Tool
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome

async def main():
    gate = Gate(GuardHome(sys.argv[1]))
    call = Call(source="mcp", tool=Tool(name="t", kind="mcp"), args={"a": "x " * int(sys.argv[2])})
    decision = await gate.judge(call, patience=1)
    await gate.screen(call, decision.ticket, call.args)
    os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main())
"""


@pytest.fixture
def patient(monkeypatch):
    """On a loaded machine, making a gate can take as long as twins may lie apart."""
    monkeypatch.setattr(limits, "GUARD_TWIN_SECONDS", 600)


@pytest.mark.parametrize("words", [1, limits.GUARD_LIGHT_BYTES], ids=["light", "heavy"])
async def test_a_process_killed_as_it_answers_loses_nothing(hooks, home, words):
    command = [sys.executable, "-c", KILLED_AT_ITS_ANSWER, home.root, str(words)]
    assert (await asyncio.to_thread(subprocess.run, command)).returncode == -9
    assert [each["kind"] for each in await hooks.record()] == ["call", "result"]


async def test_events_that_a_dying_daemon_had_signed_are_not_signed_again(hooks, home, tmp_path):
    await hooks.gate.judge(by_mcp(amount=1, marked_when_signed=2**70), patience=1)
    shutil.copytree(home.inbox, tmp_path / "before")
    await hooks.record()
    hooks.gate.workspace.close()
    shutil.copytree(tmp_path / "before", home.inbox, dirs_exist_ok=True)
    with Path(home.inbox, "journal").open("ab") as journal:
        journal.write(b'\n{"cut sh')
    hooks.gate = Gate(home)
    await hooks.gate.judge(by_mcp(amount=2), patience=1)
    assert [each["call"]["args"]["amount"] for each in await hooks.record()] == [1, 2]


async def test_no_depth_of_nesting_stops_the_signing(hooks):
    nested, most = [], sys.getrecursionlimit()
    for depth in range(most):
        nested = [nested]
        if depth >= most - 30:
            call = Call(source="mcp", tool=Tool(name="t"), args={"a": nested})
            # A heavy event is written in a thread, whose stack has more room than its reader's.
            await hooks.gate.inbox.put(Event.of_call("call", call), heavy=True)
    assert len(await hooks.record("call")) == 30


def test_lines_that_race_with_their_taker_all_arrive_once_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_SEGMENT_BYTES", 500)
    (folder := tmp_path / "inbox").mkdir()
    journal, taken = Journal(str(folder)), []

    def write(name):
        for number in range(500):
            Journal(str(folder)).append(b"%b %d" % (name, number))

    writers = [threading.Thread(target=write, args=[name]) for name in (b"a", b"b", b"c")]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers) or journal.has_lines():
        taken += (line.split() for lines in journal.take() for line in lines)
    for name in (b"a", b"b", b"c"):
        assert [int(number) for writer, number in taken if writer == name] == [*range(500)]


@pytest.mark.usefixtures("patient")
async def test_two_hooks_for_one_call_make_one_entry_with_no_daemon(hooks, home):
    async def twice(make, *what):
        """Each has a gate of its own, as a hook that finds no daemon does."""
        event, borrowed = make(CLAUDE)("s", "shell", *what)
        del borrowed["transcript_path"]
        await asyncio.gather(
            Hooks(Gate(home)).answer("copilot", *make(COPILOT)("s", "shell", *what)),
            Hooks(Gate(home)).answer("claude-code", event, borrowed, COPILOT_CLI="1"),
        )

    for _ in range(2):
        await twice(lambda client: client.call, "ls")
        await twice(lambda client: client.result, "ls", "README")
    events = await hooks.record()
    assert [each["kind"] for each in events] == ["call", "result"] * 2
    assert events[0]["call_id"] == events[1]["call_id"]


@pytest.mark.usefixtures("patient")
async def test_a_twin_is_known_though_the_daemon_died_between_the_two(hooks, home):
    cursor, narrow = CLIENTS["cursor"], "beforeShellExecution"
    await shell(hooks, "ls", client=cursor)
    hooks.gate = Gate(home)
    _, payload = cursor.call("s", "shell", "ls")
    await hooks.answer("cursor", narrow, payload | {"hook_event_name": narrow, "command": "ls"})
    assert len(await hooks.record("call")) == 1
