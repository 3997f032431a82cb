import asyncio
import errno
import json
import re
import threading
from pathlib import Path

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Session, Tool
from perdure_contracts.holds import HoldState, hold_id
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Ruling
from perdure_guard import containing
from perdure_guard.gate import Gate
from perdure_guard.hook import HINTS
from perdure_guard.hooks import answering
from perdure_guard.hooks.reading import Request
from perdure_guard.mcp.guarded import Guarded
from perdure_guard.sessions import session_id
from tests.support.clients import CLIENTS, RULES, TOKEN
from tests.support.waiting import eventually

CLAUDE, CODEX, COPILOT = (CLIENTS[name] for name in ("claude-code", "codex", "copilot"))


class Deciders:
    """A workspace's side of holds for calls without a key, as docs/holds.md has it."""

    def __init__(self):
        self.opened, self.withdrawn, self.waiting = [], [], 0
        self._open, self._rulings = {}, {}

    async def hold(self, call, terms, *, waiter, joined, wait):
        key = hold_id(call, "")
        if key not in self._open:
            self._open[key] = f"{key}-{len(self.opened) + 1}"
            self.opened.append(self._open[key])
            self._rulings[self._open[key]] = asyncio.get_running_loop().create_future()
        name = self._open[key]
        self.waiting += bool(wait)
        await asyncio.wait([self._rulings[name]], timeout=wait)
        if not self._rulings[name].done():
            return HoldState(id=name)
        del self._open[key]
        return HoldState(id=name, ruling=self._rulings[name].result())

    async def withdraw(self, hold):
        self.withdrawn.append(hold)

    def decide(self, approved):
        ruling = Ruling(approved=approved, how="person", by="ada", note="Checked.")
        self._rulings[self.opened[-1]].set_result(ruling)


@pytest.fixture
def deciders(hooks):
    deciders = Deciders()
    hooks.gate.workspace.hold, hooks.gate.workspace.withdraw = deciders.hold, deciders.withdraw
    return deciders


async def shell(hooks, command, session="s", client=CODEX):
    return await hooks.hear(client, client.call(session, "shell", command))


def by_mcp(server="shop", name="refund", **args):
    tool = Tool(name=name, kind="mcp", server=server)
    return Call(source="mcp", client="claude-code", session=Session(id="w"), tool=tool, args=args)


def test_no_session_can_pose_as_an_agent_or_as_one_elsewhere():
    assert "/" not in session_id("m", "codex", "shop/Clerk/c1")
    assert session_id("a", "b", "c:d") != session_id("a:b", "c", "d")
    assert len(session_id("m", "codex", "x" * 10_000)) < 100


async def test_labels_and_lockdown_outlive_the_gate(hooks, home):
    assert (await shell(hooks, "mail")).outcome == "runs"
    assert "perdure guard lift" in (await shell(hooks, "tripwire", "locked")).reason
    await hooks.gate.inbox.flush()
    hooks.gate = Gate(home)
    assert (await shell(hooks, "upload")).outcome == "denied"
    assert (await shell(hooks, "upload", "other")).outcome == "runs"
    assert (await shell(hooks, "upload", client=CLAUDE)).outcome == "runs"
    assert "is locked down" in (await shell(hooks, "ls", "locked")).reason
    [lockdown] = hooks.gate.sessions.containment()
    await hooks.gate.lift(lockdown, by="ann")
    assert (await shell(hooks, "ls", "locked")).outcome == "runs"
    changes = [(each["action"], each["by"]) for each in await hooks.record("containment")]
    assert changes == [("imposed", "rule:tripwire"), ("lifted", "ann")]


async def test_the_rules_file_is_followed_and_a_bad_one_changes_nothing(hooks, home, tmp_path):
    file = tmp_path / "rules.yaml"
    assert (await shell(hooks, "git push -f")).outcome == "runs"
    file.write_text(RULES.replace('"--force"', '"-f"'))
    assert (await shell(hooks, "git push -f")).outcome == "denied"
    for spoil in (lambda: file.write_text("rules: [{id: x, when: tol}]"), file.unlink):
        spoil()
        assert (await shell(hooks, "git push -f")).outcome == "denied"
        assert "rules.yaml" in hooks.gate.workspace.describe()["rules_fault"]
        hooks.gate = Gate(home)
        assert (await shell(hooks, "git push -f")).outcome == "denied"


async def test_a_teams_ask_is_refused_with_how_to_approve_and_the_retry_passes(hooks, deciders):
    heard = await shell(hooks, "migrate", client=CLAUDE)
    [hold] = deciders.opened
    assert heard.outcome == "denied"
    assert "An approver of your team decides" in heard.reason
    assert f"perdure holds approve {hold}" in heard.reason
    deciders.decide(approved=True)
    reworded = CLAUDE.call("s", "Bash", {"command": "migrate", "description": "Once more"})
    assert (await hooks.hear(CLAUDE, reworded)).outcome == "runs"
    assert (await shell(hooks, "migrate", client=CLAUDE)).outcome == "denied"
    assert [each["hold"] for each in await hooks.record("call")] == [hold, *deciders.opened]
    assert deciders.waiting == 0


async def test_a_denied_hold_tells_the_retry_who_denied_it(hooks, deciders):
    assert "perdure holds approve" in (await shell(hooks, "migrate")).reason
    deciders.decide(approved=False)
    assert "ada denied it. Checked." in (await shell(hooks, "migrate")).reason


async def test_the_reviewers_ask_waits_and_a_retry_joins_its_hold(hooks, deciders, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_HOLD_SECONDS", 0.01)
    assert "The reviewer agent" in (await shell(hooks, "fetch-package")).reason
    monkeypatch.undo()
    deciders.waiting = 0
    retry = asyncio.create_task(shell(hooks, "fetch-package"))
    await eventually(lambda: deciders.waiting)
    assert (await shell(hooks, "ls", "other")).outcome == "runs"
    deciders.decide(approved=True)
    assert (await retry).outcome == "runs"
    assert (len(deciders.opened), deciders.withdrawn) == (1, [])


async def test_a_newer_rule_still_blocks_an_approved_call(hooks, deciders, tmp_path):
    held = asyncio.create_task(shell(hooks, "fetch-package"))
    await eventually(lambda: deciders.waiting)
    (tmp_path / "rules.yaml").write_text("rules: [{id: freeze, when: 'true', action: block}]")
    deciders.decide(approved=True)
    assert "(rules: freeze)" in (await held).reason
    assert [each["kind"] for each in await hooks.record()] == ["call", "verdict"]


async def test_a_waiting_caller_that_gives_up_withdraws_its_hold(hooks, deciders):
    held = asyncio.create_task(hooks.gate.judge(by_mcp(amount=77), patience=600))
    await eventually(lambda: deciders.waiting)
    held.cancel()
    await asyncio.wait([held])
    assert deciders.withdrawn == deciders.opened


async def test_a_call_through_two_clients_settings_has_one_verdict_hold_and_entry(hooks, deciders):
    def both(command):
        _, borrowed = CLAUDE.call("s", "shell", command)
        del borrowed["transcript_path"]
        return asyncio.gather(
            hooks.hear(COPILOT, COPILOT.call("s", "shell", command)),
            hooks.hear(COPILOT, ("PreToolUse", borrowed), "claude-code", COPILOT_CLI="1"),
        )

    first, second = await both("migrate")
    assert first == second
    deciders.decide(approved=True)
    assert await both("migrate") == [("runs", "")] * 2
    assert len(deciders.opened) == 1
    # Nor does the second arrival meet the label that the first has earned.
    assert await both("mail") == [("runs", "")] * 2
    assert [each["client"] for each in await hooks.record("call")] == ["copilot"] * 3


async def test_claude_code_started_from_another_clients_shell_is_still_claude_code(hooks):
    await hooks.hear(CLAUDE, CLAUDE.call("s", "shell", "ls"), COPILOT_CLI="1")
    assert [each["client"] for each in await hooks.record()] == ["claude-code"]


async def test_the_mcp_path_takes_the_answer_to_the_hooks_prompt_once(hooks):
    async def outcome(call):
        return (await hooks.gate.judge(call, patience=1)).outcome

    sent = CLAUDE.call("s", "mcp", {"amount": 77})
    assert (await hooks.hear(CLAUDE, sent)).outcome == "asks"
    assert await outcome(by_mcp(amount=77)) == "allow"
    assert len(await hooks.record("call")) == 1
    assert await outcome(by_mcp(amount=77)) == "refuse"
    await hooks.hear(CLAUDE, sent)
    assert await outcome(by_mcp(server="bank", amount=77)) == "refuse"


@pytest.mark.parametrize("client", [CLAUDE, CLIENTS["cursor"], COPILOT], ids=lambda each: each.name)
async def test_a_hook_and_the_mcp_path_of_another_process_make_one_entry_each_way(
    hooks, home, client
):
    wrapper, call = Gate(home), by_mcp(amount=5).model_copy(update={"client": client.name})
    await hooks.hear(client, client.call("s", "mcp", {"amount": 5}))
    ticket = (await wrapper.judge(call, patience=1)).ticket
    await wrapper.screen(call, ticket, "Refunded.")
    await asyncio.sleep(0)  # It leaves its file just after its answer.
    await hooks.said(client, client.result("s", "mcp", {"amount": 5}, "Refunded."))
    assert [(each["kind"], each["call_id"]) for each in await hooks.record()] == [
        ("call", ticket.call_id),
        ("result", ticket.call_id),
    ]


async def test_the_result_of_a_forgotten_mcp_call_is_redacted_since_a_rule_may_have_said_so(
    hooks, home
):
    server, answer = Guarded(home, hooks.gate, None, "shop"), {"result": {"note": TOKEN}}
    known = await server.judge({"name": "lookup"}, "s")
    assert await server.screen(known, answer, "s") is None
    assert "[REDACTED:" in (await server.screen(None, answer, "s"))["result"]["note"]


def test_a_user_is_told_who_can_lift_a_measure_on_the_whole_machine(home):
    with pytest.raises(Refusal, match="contain lift --machine laptop`"):
        containing.lift(home, "laptop:*")


async def test_hermess_prompt_says_that_it_leaves_out_part_of_a_call(hooks):
    hermes, padding = CLIENTS["hermes"], " " * limits.HOLD_PROMPT_CHARS
    heard = await hooks.hear(hermes, hermes.call("s", "shell", f"deploy{padding}; destroy"))
    assert heard.outcome == "asks"
    assert re.search("deploy +.* NOT SHOWN.*; destroy", heard.reason)


async def test_an_answer_to_a_prompt_does_not_last_and_is_swept_away(hooks, home, monkeypatch):
    for amount in (5, 77):
        await hooks.hear(CLAUDE, CLAUDE.call("s", "mcp", {"amount": amount}))
    monkeypatch.setattr(limits, "GUARD_PROMPT_SECONDS", -1)
    assert (await hooks.gate.judge(by_mcp(amount=77), patience=1)).outcome == "refuse"
    await hooks.hear(CLAUDE, CLAUDE.call("s", "mcp", {"amount": 6}))
    assert len(list(Path(home.file("handover")).iterdir())) == 1


@pytest.mark.parametrize("stricter", ["action: block", "action: ask"])
async def test_a_rule_made_stricter_during_the_prompt_stops_the_call(hooks, tmp_path, stricter):
    assert (await hooks.hear(CLAUDE, CLAUDE.call("s", "mcp", {"amount": 77}))).outcome == "asks"
    rules = RULES.replace("77\n    action: ask\n    decider: user", f"77\n    {stricter}")
    (tmp_path / "rules.yaml").write_text(rules)
    assert (await hooks.gate.judge(by_mcp(amount=77), patience=1)).outcome == "refuse"


async def test_a_call_of_another_session_is_no_twin(hooks):
    cursor = CLIENTS["cursor"]
    assert (await shell(hooks, "tripwire", "locked", cursor)).outcome == "denied"
    assert (await hooks.hear(cursor, cursor.call("free", "mcp", {"amount": 1}))).outcome == "runs"
    _, payload = cursor.call("locked", "mcp", {"amount": 1})
    narrow = "beforeMCPExecution"
    heard = await hooks.hear(cursor, (narrow, payload | {"hook_event_name": narrow}))
    assert "is locked down" in heard.reason


@pytest.mark.parametrize("has_ids", [True, False])
async def test_like_calls_in_flight_together_each_have_their_result(hooks, has_ids):
    ids = [{"tool_use_id": own} if has_ids else {} for own in "ab"]
    for own in ids:
        event, payload = CLAUDE.call("s", "read", "/proj/README")
        await hooks.said(CLAUDE, (event, payload | own))
    for own in ids:
        event, payload = CLAUDE.result("s", "read", "/proj/README", "A part.")
        await hooks.said(CLAUDE, (event, payload | own))
    calls, results = [[e["call_id"] for e in await hooks.record(k)] for k in ("call", "result")]
    assert results == (calls if has_ids else calls[-1:] * 2)


def broken(*args):
    raise KeyError


async def test_a_fault_that_a_payload_provokes_is_no_outage(hooks, home, monkeypatch):
    monkeypatch.setattr("perdure_guard.gate.calls.key_of", broken)
    event, payload = CODEX.call("s", "shell", "ls")
    request = Request("codex", event, "/", dict.fromkeys(HINTS, ""), json.dumps(payload).encode())
    answer = await asyncio.to_thread(answering.alone, home, request)
    assert (answer.status, "it caused a KeyError" in answer.error) == (2, True)


async def test_a_refusal_holds_though_its_entry_cannot_be_made(hooks, monkeypatch):
    monkeypatch.setattr("perdure_guard.bodies.redacted_body", broken)
    assert (await shell(hooks, "git push --force")).outcome == "denied"
    assert [each["action"] for each in await hooks.record()] == ["unreadable"]


async def test_a_call_that_is_slow_to_judge_stalls_no_other(hooks):
    policy, begun, done = await hooks.gate.workspace.policy(), threading.Event(), threading.Event()
    judge = policy.judge

    def slowly(call):
        if call.args["command"] == "slow":
            begun.set()
            assert done.wait(60)
        return judge(call)

    policy.judge = slowly
    slow = asyncio.create_task(shell(hooks, "slow"))
    await eventually(begun.is_set)
    assert (await shell(hooks, "git push --force", "other")).outcome == "denied"
    done.set()
    assert (await slow).outcome == "runs"


@pytest.mark.parametrize("payload", [b"", b"[]", b'{"tool_name": '])
async def test_a_payload_that_is_not_json_meets_the_failure_mode(hooks, home, payload):
    assert (await hooks.hear(CODEX, ("PreToolUse", payload))).outcome == "runs"
    Path(home.closed_mark).touch()
    assert (await hooks.hear(CODEX, ("PreToolUse", payload))).outcome == "denied"
    assert not await hooks.said(CODEX, ("UserPromptSubmit", payload))


async def test_no_secret_reaches_the_disk(hooks, home):
    await shell(hooks, f"curl -H 'Authorization: token {TOKEN}' x.example", session=TOKEN)
    await shell(hooks, f"mail {TOKEN}")
    await hooks.gate.inbox.flush()
    files = [path for path in Path(home.path).rglob("*") if path.is_file()]
    assert sum(b"REDACTED" in path.read_bytes() for path in files) == 1
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)


async def test_calls_are_judged_on_a_full_disk(hooks, home, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("perdure_guard.journal.Journal._appended", full)
    monkeypatch.setattr("perdure_guard.arrivals.open_private", full)
    monkeypatch.setattr("perdure_guard.home.open_private", full)
    monkeypatch.setattr("perdure_guard.sessions.open_private", full)
    assert (await shell(hooks, "ls")).outcome == "runs"
    assert (await shell(hooks, "tripwire")).outcome == "denied"
    assert "is locked down" in (await shell(hooks, "ls")).reason
    assert "No space left" in hooks.gate.inbox.fault
    Path(home.closed_mark).touch()
    with pytest.raises(Refusal, match="cannot be recorded"):  # Its callers then refuse.
        await shell(hooks, "ls", "other")
