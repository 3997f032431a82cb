"""The real hook and daemon, as processes. Here is each row of "When something is down"."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import stat
import sys
import threading
from pathlib import Path

import psutil
import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Session, Tool
from perdure_guard import control, starting, wire
from perdure_guard.own_gate import OwnGate
from tests.support.clients import CLIENTS, RULES, TOKEN, heard
from tests.support.guards import BIN, Laptop
from tests.support.waiting import until

CODEX = CLIENTS["codex"]
PUSH = "git push --force"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Laptop(tmp_path_factory.mktemp("g"), RULES) as laptop:
        laptop.start()
        yield laptop


@pytest.fixture
def laptop(shared):
    yield shared
    shared.wait_for_daemon()


def shell(laptop, session, command, client=CODEX):
    event, payload = client.call(session, "shell", command)
    return heard(client.name, laptop.hook(client.name, payload, event))


def actions(laptop, session):
    return [each["verdict"]["action"] for each in laptop.record(session, "call")]


def test_the_fast_path_imports_next_to_nothing(laptop):
    def imported(code, *args, data=b""):
        done = laptop.run([sys.executable, "-X", "importtime", "-c", code, *args], data)
        return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}

    payload = json.dumps(CODEX.call("fast", "shell", "ls")[1]).encode()
    hook = "from perdure_guard.hook import main; main()"
    ours = {"perdure_contracts", "perdure_contracts.limits", "perdure_guard"}
    ours |= {f"perdure_guard.{name}" for name in ("hook", "home", "wire")}
    # On a machine so loaded that the daemon is late, the hook takes its other path.
    until(lambda: imported(hook, "codex", data=payload) - imported("pass") - {"_socket"} == ours)


def test_only_the_user_can_reach_the_daemon(laptop):
    assert stat.S_IMODE(os.stat(laptop.home.path).st_mode) == 0o700
    assert stat.S_IMODE(os.stat(laptop.home.socket).st_mode) == 0o600


def test_byte_order_marks_and_the_locale_change_no_verdict(laptop):
    payload = CLIENTS["claude-code"].call("bom", "read", "/proj/é.txt")[1]
    clean = json.dumps(payload, ensure_ascii=False).encode()
    plain = laptop.hook("claude-code", clean)
    odd = laptop.hook(
        "claude-code", b"\xef\xbb\xbf" * 2 + clean, PYTHONIOENCODING="cp1252", LANG="C"
    )
    assert (odd.returncode, odd.stdout) == (plain.returncode, plain.stdout)
    assert "The vault is closed." in heard("claude-code", odd).reason


def test_size_is_no_way_round_a_rule(laptop):
    def send(path, size):
        event, payload = CLIENTS["gemini"].call("large", "write", path)
        payload["tool_input"]["content"] = ""
        padding = size - len(json.dumps(payload))
        payload["tool_input"]["content"] = ("some words " * (size // 11))[:padding]
        return heard("gemini", laptop.hook("gemini", payload, event))

    assert "(rules: lock-file)" in send("/proj/app.lock", limits.HOOK_PAYLOAD_BYTES).reason
    assert "more than 64 MiB" in send("/proj/README", limits.HOOK_PAYLOAD_BYTES + 1).reason
    assert actions(laptop, "large") == ["block"]


def test_a_stalled_or_garbled_connection_harms_no_other(laptop):
    with socket.socket(socket.AF_UNIX) as stalled, socket.socket(socket.AF_UNIX) as garbled:
        stalled.connect(laptop.home.socket)
        stalled.sendall(wire.frame(0, "hook", b"x" * 100)[:-50])
        garbled.connect(laptop.home.socket)
        garbled.sendall(b"GET / HTTP/1.1\r\n")
        assert garbled.recv(1) == b""
        assert json.loads(wire.ask(laptop.home, "status", b"", 60))["pid"] == laptop.pid
    with pytest.raises(wire.Refused, match="knows no request 'dance'"):
        wire.ask(laptop.home, "dance", b"", 60)


def test_with_the_daemon_killed_blocks_hold_and_it_is_started_again(laptop):
    assert shell(laptop, "killed", "mail").outcome == "runs"
    assert actions(laptop, "killed") == ["flag"]
    assert shell(laptop, "killed", PUSH).outcome == "denied"
    laptop.kill()
    assert "no-upload-after-mail" in shell(laptop, "killed", "upload").reason
    laptop.wait_for_daemon()
    assert actions(laptop, "killed") == ["flag", "block", "block"]


def test_with_the_daemon_frozen_the_hook_decides_by_itself(laptop):
    os.kill(laptop.pid, signal.SIGSTOP)
    try:
        assert "locked down" in shell(laptop, "frozen", "tripwire").reason
    finally:
        os.kill(laptop.pid, signal.SIGCONT)
    assert "is locked down" in shell(laptop, "frozen", "ls").reason


def test_a_daemon_that_thaws_does_not_record_what_a_hook_has_given_up_on(laptop):
    os.kill(laptop.pid, signal.SIGSTOP)
    try:
        laptop.hook("codex", CODEX.call("thawed", "mcp", {"amount": 1})[1])
    finally:
        os.kill(laptop.pid, signal.SIGCONT)
    laptop.hook("codex", CODEX.call("thawed", "mcp", {"amount": 2})[1])
    assert [each["call"]["args"]["amount"] for each in laptop.record("thawed", "call")] == [1, 2]


def test_stop_ends_a_frozen_daemon(laptop, monkeypatch):
    monkeypatch.setattr(limits, "PROCESS_STOP_SECONDS", 0.1)
    os.kill(laptop.pid, signal.SIGSTOP)
    assert control.stop(laptop.home)
    until(lambda: not starting.is_running(laptop.home), "the daemon's end")
    laptop.start()


def test_a_call_that_is_not_judged_in_time_is_refused(laptop):
    hurried = (
        "from perdure_contracts import limits; from perdure_guard.hook import main;"
        "limits.HOOK_DECISION_SECONDS, limits.GUARD_DAEMON_BYTES = 0.05, 0; main()"
    )
    payload = json.dumps(CODEX.call("late", "shell", "ls")[1]).encode()
    done = laptop.run([sys.executable, "-c", hurried, "codex"], payload)
    assert "took too long" in heard("codex", done).reason


def test_a_daemon_that_works_for_ever_cannot_make_the_hook_late(tmp_path):
    hurried = (
        "from perdure_contracts import limits; from perdure_guard.hook import main;"
        "limits.HOOK_DECISION_SECONDS = 0.5; main()"
    )

    def keep_working():
        with contextlib.suppress(OSError), listener.accept()[0] as link:
            link.sendall(b"1")  # Its secret.
            while True:
                link.sendall(wire.frame(0, wire.WORKING))

    laptop = Laptop(tmp_path)
    with laptop, socket.create_server(("127.0.0.1", 0)) as listener:
        laptop.put(".perdure/guard/control.port", f"{listener.getsockname()[1]} a 1")
        threading.Thread(target=keep_working, daemon=True).start()
        done = laptop.run([sys.executable, "-c", hurried, "codex"], b"{}")
    assert "took too long" in heard("codex", done).reason


def test_a_person_lifts_a_lockdown_and_the_record_verifies(laptop):
    assert shell(laptop, "lifted", f"tripwire {TOKEN}").outcome == "denied"
    [session] = (
        each["session"]
        for each in control.status(laptop.home)["contained"]
        if each["session"].endswith(":lifted")
    )
    assert "lockdown" in laptop.perdure("guard", "lift", session).stdout
    assert shell(laptop, "lifted", "ls").outcome == "runs"
    shown = laptop.perdure("guard", "log").stdout
    assert "lockdown tripwire" in shown
    assert "[REDACTED:" in shown

    file = laptop.folder / "export.jsonl"
    assert laptop.perdure("guard", "log", "--export", file).returncode == 0
    assert laptop.perdure("record", "verify", file).stdout.startswith("Verified")
    file.write_text(file.read_text().replace("rule:tripwire", "rule:nothing"))
    assert "does not verify" in laptop.perdure("record", "verify", file).stderr


def test_start_refuses_a_bad_file_and_keeps_the_rules(laptop):
    bad = laptop.put("bad.yaml", "rules: [{id: a, when: tol.name == 'x', action: block}]")
    done = laptop.perdure("guard", "start", "--rules", bad)
    assert (done.returncode, 'Did you mean "tool"' in done.stderr) == (1, True)
    assert shell(laptop, "kept", PUSH).outcome == "denied"


async def test_another_process_judges_by_itself_and_starts_the_daemon_again(laptop):
    def refund(amount):
        tool, args = Tool(name="refund", kind="mcp", server="shop"), {"amount": amount}
        return Call(source="mcp", client="x", session=Session(id="remote"), tool=tool, args=args)

    async with OwnGate(laptop.home) as gate:
        small, large = await asyncio.gather(*(gate.judge(refund(n), patience=1) for n in (5, 900)))
        assert (small.outcome, large.outcome) == ("allow", "refuse")
        screened = await gate.screen(refund(5), small.ticket, {"text": f"CLEAN ME {TOKEN}"})
        assert screened.value["text"].startswith("CLEAN ME [REDACTED:")
        await asyncio.to_thread(laptop.record)
        laptop.kill()
        assert (await gate.judge(refund(901), patience=1)).outcome == "refuse"
    laptop.wait_for_daemon()
    assert sorted(actions(laptop, "remote")) == ["allow", "block", "block"]


@pytest.mark.parametrize("closed", [False, True])
def test_the_failure_mode_applies_when_no_rules_can_be_had(tmp_path, closed):
    with Laptop(tmp_path) as laptop:
        laptop.put(".perdure/guard/settings.json", {"rules_file": str(laptop.rules)})
        laptop.put(".perdure/guard/rules.json", "damaged")
        if closed:
            laptop.put(".perdure/guard/fail-closed", "")
        event, payload = CLIENTS["antigravity"].call("s", "shell", "ls")
        done = laptop.hook("antigravity", payload, event)
        assert heard("antigravity", done).outcome == ("denied" if closed else "runs")
        assert b"rules.json is damaged" in (done.stdout if closed else done.stderr)
        until(lambda: "rules.json is damaged" in Path(laptop.home.log).read_text())


def test_with_no_rules_and_too_long_a_path_for_a_socket_antigravity_runs_its_call(tmp_path):
    with Laptop(tmp_path / ("long" * 30)) as laptop:
        assert shell(laptop, "first", "ls", CLIENTS["antigravity"]) == ("runs", "")
        laptop.wait_for_daemon()
        assert actions(laptop, "first") == ["allow"]
        port = int(Path(laptop.home.port).read_text().split()[0])
        with socket.create_connection(("127.0.0.1", port)) as stranger:
            stranger.sendall(b"a guess\n")
            assert stranger.recv(1) == b""
        # Nobody could stop a daemon whose folder has gone.
        daemon = psutil.Process(laptop.pid)
        shutil.rmtree(laptop.home.root)
        until(lambda: has_ended(daemon), "the daemon's end")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_wrong_usage_is_not_taken_for_a_refusal(laptop):
    for args in ([], ["cursed"]):
        done = laptop.run([BIN / "perdure-hook", *args], b"{}")
        assert (done.returncode, done.stdout) == (1, b"")
