"""A guard's real gate makes the events, so a draft can be checked against really being in force."""

import contextlib
import json

import pytest

from perdure_contracts import limits
from perdure_contracts.base import SECOND
from perdure_contracts.calls import Call, Returned, Session, Tool
from perdure_contracts.record import Event
from perdure_contracts.rules import Verdict
from perdure_gate.backtest import Backtest
from perdure_gate.rules import read_rules
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome
from perdure_guard.rules_file import revise
from perdure_guard.stored import GuardSettings
from tests.support.planted import one

IN_FORCE = """rules:
  - {id: force, when: 'commands.exists(c, "--force" in c.args)', action: block}
  - {id: watched, when: 'commands.exists(c, c.program == "ls")', action: block, mode: observe}
  - {id: tampering, when: 'commands.exists(c, c.program == "perdure")', action: lockdown}
  - {id: hush, stage: result, when: 'result.text.contains("hush")', action: flag, labels: [knows]}
  - {id: telling, when: '"knows" in session.labels && size(hosts) > 0', action: block}
"""
DRAFTS = [
    "rules: []",
    IN_FORCE.replace(", mode: observe", ""),
    IN_FORCE.replace('"hush"', '"plain"'),
    IN_FORCE.replace('"perdure"', '"cat"'),
    IN_FORCE + """  - {id: early, when: 'args.command == "cat b"', action: block}""",
    IN_FORCE + """  - {id: late, stage: result, when: 'args.command == "cat a"', action: redact}""",
]
STEPS = [
    ("ls", ""),
    ("cat a", "plain"),
    ("curl https://one.example", ""),
    ("cat b", "hush"),
    ("curl https://two.example", ""),
    ("git push --force", ""),
    ("perdure guard stop", ""),
    ("pwd", ""),
]


def rules_of(text):
    return read_rules(text.encode(), "rules.yaml")


def backtest(text, events, in_force=None, **period):
    revisions = {1: {rule.id: rule.fingerprint for rule in rules_of(in_force)}} if in_force else {}
    run = Backtest(rules_of(text), revisions, **period)
    copies = json.loads(json.dumps(events))
    changes = [run.take(index, event, 100) for index, event in enumerate(copies)]
    return [each for each in changes if each], run.tally.summary()


@pytest.fixture
def guarded(tmp_path, monkeypatch):
    """Takes the steps under some rules. Gives each one's two verdicts, and the guard's record."""
    monkeypatch.setenv("HOME", str(tmp_path))

    async def under(rules, steps=STEPS):
        home = GuardHome(tmp_path / str(len([*tmp_path.iterdir()])))
        home.create()
        home.write(home.file("rules.yaml"), rules.encode())
        settings = GuardSettings(rules_file=home.file("rules.yaml"))
        home.write(home.settings, settings.model_dump_json().encode(), sync=False)
        compiled = revise(home, settings.rules_file)
        home.write(home.rules, compiled.model_dump_json().encode(), sync=False)
        gate = Gate(home)
        for command, result in steps:
            tool, session = Tool(name="Bash", kind="shell"), Session(id="s")
            call = Call(source="mcp", session=session, tool=tool, args={"command": command})
            if (decision := await gate.judge(call, patience=0)).outcome == "allow":
                await gate.screen(call, decision.ticket, result)
        await gate.inbox.flush()
        gate.inbox.seal()
        with contextlib.closing(gate.workspace):
            return gate.workspace.newest(1000)

    return under


def fates(events):
    """By command: the actions on the call and, if it was made, on its result."""
    commands, found = {}, {}
    for event in events:
        if "verdict" in event:
            command = event["call"].get("args", {}).get("command")
            command = commands.setdefault(event["call_id"], command)
            found.setdefault(command, []).append(event["verdict"]["action"])
    return found


@pytest.mark.parametrize("draft", DRAFTS)
async def test_it_lists_exactly_the_calls_that_go_otherwise_with_the_draft_in_force(guarded, draft):
    recorded = await guarded(IN_FORCE)
    was, now = fates(recorded), fates(await guarded(draft))
    expected = [
        (command, *differences[0])
        for command, _ in STEPS
        if (differences := [p for p in zip(was[command], now[command]) if p[0] != p[1]])  # noqa: B905
    ]
    changes, summary = backtest(draft, recorded)
    found = [(json.loads(c.preview)["command"], c.recorded.action, c.draft.action) for c in changes]
    assert found == expected != []
    assert (summary.calls, summary.changed, summary.uncertain) == (len(STEPS), len(found), 0)


async def test_the_rules_in_force_give_every_recorded_verdict_again(guarded):
    changes, summary = backtest(IN_FORCE, await guarded(IN_FORCE))
    assert changes == []
    assert summary.matches == {"force": 1, "watched": 1, "tampering": 1, "hush": 1, "telling": 1}


@pytest.mark.parametrize(
    "command",
    ["env " * (limits.SHELL_DEPTH + 5) + "pwd", "# " + "a " * limits.SHELL_CHARS],
    ids=["too deep", "too long, and cut in the record"],
)
async def test_a_call_that_rules_cannot_follow_is_refused_by_a_draft_as_it_would_be(
    guarded, command
):
    refused = await guarded(IN_FORCE, [(command, "")])
    assert backtest(IN_FORCE, refused, in_force=IN_FORCE)[0] == []
    (change,), _ = backtest("rules: []", refused, in_force=IN_FORCE)
    assert (change.recorded.action, change.draft.action) == ("block", "allow")


async def test_a_first_rule_on_commands_is_shown_to_refuse_such_a_call(guarded):
    allowed = await guarded("rules: []", [("env " * (limits.SHELL_DEPTH + 5) + "pwd", "")])
    (change,), _ = backtest(IN_FORCE, allowed)
    assert (change.recorded.action, change.draft.action) == ("allow", "block")


async def test_it_says_what_redaction_hides_unless_the_same_rule_saw_the_real_call(guarded):
    mail = 'rules: [{id: mail, when: \'tool.name == "Bash" && args.command.contains("@")\', '
    mail += "action: block}]"
    recorded = await guarded(mail, [(f"mail {one('email').value}", ""), ("ls", "")])
    changes, summary = backtest(mail, recorded, in_force=mail)
    assert (changes, summary.uncertain, summary.matches) == ([], 0, {"mail": 1})

    (change,), summary = backtest(mail.replace('"@"', '"@e"'), recorded, in_force=mail)
    assert (change.draft.action, change.hidden, summary.uncertain) == ("allow", ["args.command"], 1)
    assert [(each.rule, each.field) for each in summary.blind_spots] == [("mail", "args.command")]
    for sure in (
        mail.replace("Bash", "Other"),
        mail.replace('args.command.contains("@")', "has(args.command)"),
    ):
        assert backtest(sure, recorded, in_force=mail)[1].uncertain == 0


def made(number, tool="look", at=0, labels=(), kind="call", **verdict):
    call = Call(session=Session(id="a/B/c", labels=labels), tool=Tool(name=tool))
    if kind == "result":
        call.result = Returned()
    fields = {"call_id": str(number), "at": at, "verdict": Verdict(**verdict)}
    return Event.of_call(kind, call, **fields).body()


def said(kind, action, **fields):
    return Event(kind=kind, action=action, at=0, session="a/B/c", **fields).body()


def test_no_draft_lifts_what_a_person_imposed_and_a_lift_ends_the_drafts_lockdown():
    draft = """rules: [{id: l, when: 'tool.name == "bad"', action: lockdown}]"""
    events = [
        made(0, action="block", contained="quarantine"),
        *(made(1, "bad"), made(2)),
        said("containment", "lifted", name="lockdown"),
        made(3),
    ]
    changes, _ = backtest(draft, events)
    assert [(c.call_id, c.draft.contained) for c in changes] == [("1", None), ("2", "lockdown")]


def test_a_revert_takes_the_drafts_label_back_and_one_from_before_the_period_stays():
    draft = """rules:
      - {id: earn, when: 'tool.name == "read"', action: flag, labels: [new]}
      - {id: pay, when: 'size(session.labels) == 2', action: block}"""
    old = {"labels": ("old",)}
    events = [made(1, "read", **old), made(1, kind="verdict", **old), made(2, **old)]
    events += [said("agent", "reverted", details={"to": 1}), made(9, **old)]
    changes, _ = backtest(draft, events)
    assert [(c.call_id, c.draft.action) for c in changes] == [("1", "flag"), ("2", "block")]


def test_a_score_that_no_model_gave_is_said_to_be_missing():
    draft = "rules: [{id: i, stage: result, when: 'result.injection_score > 0.5', action: block}]"
    _, summary = backtest(draft, [made(1), made(1, kind="result")])
    assert [spot.field for spot in summary.blind_spots] == ["result.injection_score"]


def test_the_chart_keeps_every_call_of_the_period_in_a_bounded_number_of_intervals():
    events = [made(hour, at=hour * 3600 * SECOND) for hour in range(1001)]
    draft = "rules: [{id: all, when: 'true', action: flag}]"
    _, summary = backtest(draft, events, until=1000 * 3600 * SECOND)
    assert len(summary.intervals) <= limits.BACKTEST_INTERVALS
    assert summary.interval_seconds == 6 * 3600
    assert sum(each.stricter for each in summary.intervals) == summary.calls == 1000


@pytest.mark.parametrize(
    ("when", "changed"),
    [
        ("result.findings.exists(kind, kind == 'github_token')", ["token"]),
        ("size(result.findings) == 0", ["plain"]),
        ("size(result.findings) > 0 || result.text == 'plain'", ["plain", "token"]),
    ],
)
async def test_a_result_with_no_findings_is_passed_over_only_if_the_draft_would_pass_it(
    guarded, when, changed
):
    events = await guarded(IN_FORCE, [("plain", "plain"), ("token", one("github_token").value)])
    draft = f'rules: [{{id: a, stage: result, when: "{when}", action: block}}]'
    changes, _ = backtest(draft, events)
    assert [json.loads(each.preview)["command"] for each in changes] == changed


def test_a_result_is_judged_with_the_arguments_that_middleware_passed_on():
    def event(kind, call, **fields):
        return Event.of_call(kind, call, call_id="1", **fields).body()

    asked = Call(tool=Tool(name="pay"), args={"amount": 8})
    events = [
        event("call", asked, verdict=Verdict()),
        event("verdict", asked.with_args(amount=80), verdict=Verdict(), action="rewritten"),
        event("result", Call(tool=asked.tool, result=Returned()), outcome="ok"),
    ]
    draft = "rules: [{id: a, stage: result, when: args.amount == 80, action: block}]"
    (change,), summary = backtest(draft, events)
    assert (change.index, change.preview, summary.uncertain) == (2, '{"amount": 80}', 0)
