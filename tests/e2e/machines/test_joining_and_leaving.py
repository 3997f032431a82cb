"""What a machine has, and what runs on it, when it joins a workspace or leaves one."""

import asyncio
from pathlib import Path

import pytest

from perdure_contracts.calls import Call, Session, Tool
from perdure_contracts.problems import Refusal
from perdure_guard import starting
from perdure_guard.enrolled import verbs
from perdure_guard.enrolled.folder import Folder
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome
from perdure_guard.own_gate import OwnGate


def push(session):
    tool, args = Tool(name="Bash", kind="shell"), {"command": "git push --force"}
    return Call(source="mcp", client="codex", session=Session(id=session), tool=tool, args=args)


async def test_a_running_wrapper_follows_and_a_restricted_session_stays_so(
    enrol, line, tmp_path, monkeypatch
):
    monkeypatch.setattr(starting, "start", lambda home: None)
    alone = Gate(home := GuardHome(tmp_path / "home"))
    await alone.restrict(alone.session_of("codex", "careful"), by="/safely")

    async with OwnGate(home) as wrapper:

        async def reasons():
            return [(await wrapper.judge(push(s), patience=0)).reason for s in ("free", "careful")]

        assert (await reasons())[0] == ""
        await enrol(home=home, url=f"{line.url}/console/machines")
        free, careful = await reasons()
        assert ("Forced." in free, "is restricted" in careful) == (True, True)
        await asyncio.to_thread(verbs.leave, home)
        free, careful = await reasons()
        assert (free, "is restricted" in careful) == ("", True)
    assert len(list(alone.sessions.containment())) == 1


async def test_a_damaged_enrolment_can_be_left_or_deleted(enrol):
    machine = await enrol()
    enrolment = Path(Folder(machine.home).enrolment)
    enrolment.write_text("damaged")
    with pytest.raises(Refusal, match="Leave with --force"):
        await asyncio.to_thread(verbs.leave, machine.home)
    assert "damaged" in (await asyncio.to_thread(verbs.leave, machine.home, True))["fault"]

    await enrol(home=machine.home)
    enrolment.unlink()
    assert await (await enrol(home=machine.home)).refuses("git push --force")
    assert len(list(Path(machine.home.path).glob("left-*/spool"))) == 2
