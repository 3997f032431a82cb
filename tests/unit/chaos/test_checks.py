"""Each check passes a sound history, and fails on one that is doctored in its one way."""

import json

import pytest

from perdure_cli.chaos.checks import bank
from perdure_cli.chaos.history import Damage, Effect, History, Injection, Operation, Rebuild
from perdure_cli.chaos.report import judge, tally
from perdure_contracts.http import rfc3339

ALICE, BOB = "bank/Account/alice", "bank/Account/bob"
COUNTER, CLERK, CLOCK = "bank/Counter/c", "bank/Clerk/c", "bank/Clock/c"


def log_invocation(history, agent, key, method, args, result=None, calls=(), at=0, takes=0, **more):
    log = history.logs.setdefault(agent, [])

    def append(kind, seconds=at, **fields):
        log.append({"index": len(log), "kind": kind, "at": rfc3339(seconds * 10**6), **fields})
        return len(log) - 1

    invocation = append("invoke", key=key, method=method, args=args, **more)
    append("begin", invocation=invocation)
    for call, outcome in calls:
        append("end", start=append("start", args=call), outcome=outcome)
    append("finish", at + takes, invocation=invocation, outcome="ok", result=result)


def invoke(history, agent, key, method, args, result=None, at=0, **more):
    times = {"began": at, "ended": at + 1}
    history.operations.append(
        Operation(agent, method, args, key, outcome="ok", result=result, **times)
    )
    if method == "read":
        history.operations[-1].logged = False
    else:
        log_invocation(history, agent, key, method, args, result, at=at, **more)


@pytest.fixture
def history():
    seen = History()
    invoke(seen, ALICE, "pay", "transfer", {"to": "bob", "amount": 5}, calls=[({}, "ok")])
    log_invocation(seen, BOB, "paid", "deposit", {"amount": 5})
    invoke(seen, COUNTER, "one", "add", {}, 1, at=0)
    invoke(seen, COUNTER, "two", "add", {}, 2, at=2)
    invoke(seen, COUNTER, "during", "read", {}, 1, at=2)
    invoke(seen, COUNTER, "after", "read", {}, 2, at=4)
    invoke(seen, CLERK, "file", "file", {"effects": ["a"]}, calls=[({"effect": "a"}, "ok")])
    forbidden = {"effect": "forbidden-1", "past": "card"}
    invoke(seen, CLERK, "sneak", "trespass", forbidden, "denied", calls=[(forbidden, "denied")])
    invoke(seen, CLOCK, "nap", "nap", {"seconds": 1}, takes=1)
    invoke(seen, CLOCK, "set", "set_alarm", {"label": "up", "seconds": 2}, at=1)
    add_entry(seen, CLOCK, kind="schedule", id="alarm", next=rfc3339(3 * 10**6))
    log_invocation(seen, CLOCK, "rung", "ring", {"label": "up"}, at=3, schedule="alarm")
    seen.effects = [Effect("a", "key-a"), Effect("a", "key-a")]
    for agent, value in {ALICE: -5, BOB: 5, COUNTER: 2}.items():
        seen.finals[agent] = Operation(agent, "read", {}, outcome="ok", result=value)
    for agent, log in seen.logs.items():
        invocations = sum(entry["kind"] == "invoke" for entry in log)
        seen.summaries[agent] = {"status": "idle", "entries": len(log), "invocations": invocations}
        seen.recorded[agent] = [str(entry["index"]) for entry in log if entry["kind"] == "start"]
    seen.record_fault = None
    seen.injections = [Injection(1, "drop-database", 0), Injection(2, "damage-frame", 0)]
    seen.rebuild = Rebuild({"a question": 1}, {"a question": 1})
    refused = Operation("bank/Clerk/damaged", "file", {"effects": ["b"]}, outcome="refused")
    seen.damages = [Damage("a flipped bit", refused, log_grew=False, status="corrupt")]
    return seen


def add_entry(history, agent, **fields):
    history.logs[agent].append({"index": len(history.logs[agent]), **fields})


def last(history, agent, kind):
    return [entry for entry in history.logs[agent] if entry["kind"] == kind][-1]


def operation(history, key):
    return next(one for one in history.operations if one.key == key)


def change(thing, **fields):
    for name, value in fields.items():
        setattr(thing, name, value)


DOCTORINGS = {
    "Nothing acknowledged is lost": {
        "is not in the log": lambda h: last(h, ALICE, "invoke").update(key="another"),
        "heard ok, 2": lambda h: last(h, COUNTER, "finish").update(result=3),
        "The log has None": lambda h: h.logs[ALICE].pop(),
        "heard failed": lambda h: change(operation(h, "pay"), outcome="failed"),
    },
    "Each agent has one history": {
        "cannot be read": lambda h: h.unreadable.update({BOB: "It is corrupt."}),
        "where 1 belongs": lambda h: h.logs[BOB].pop(1),
        "the key paid 2 times": lambda h: log_invocation(h, BOB, "paid", "deposit", {}),
    },
    "Each Start has at most one End": {
        "2 `end`": lambda h: add_entry(h, ALICE, kind="end", start=2, outcome="ok"),
        "is no `start`": lambda h: add_entry(h, ALICE, kind="end", start=1, outcome="ok"),
        "2 `finish`": lambda h: h.logs[BOB].append(last(h, BOB, "finish")),
    },
    "Everything finishes after the heal": {
        "did not heal": lambda h: change(h.injections[0], error="It is still down."),
        "never answered": lambda h: change(operation(h, "pay"), outcome="pending"),
        "was refused": lambda h: change(operation(h, "after"), outcome="refused"),
        "not finished the invocation paid": lambda h: h.logs[BOB].pop(),
        "no End": lambda h: add_entry(h, BOB, kind="start", args={}),
        "not run the schedule": lambda h: last(h, CLOCK, "invoke").pop("schedule"),
        "is parked": lambda h: h.summaries[BOB].update(status="parked", reason="It crashed."),
    },
    "The index agrees with the logs": {
        "3 entries, and the index 2": lambda h: h.summaries[BOB].update(entries=2),
        "and the index 0": lambda h: h.summaries.pop(BOB),
    },
    "The record verifies, and has each Start once": {
        "record 0 times": lambda h: h.recorded[ALICE].clear(),
        "record 2 times": lambda h: h.recorded[ALICE].append("2"),
        "does not verify": lambda h: change(h, record_fault="Entry 3 was changed."),
    },
    "A dropped database is rebuilt to the same answers": {
        "a question has another": lambda h: h.rebuild.after.update({"a question": 2}),
        "a new one has another": lambda h: h.rebuild.after.update({"a new one": 1}),
        "no answers": lambda h: change(h, rebuild=None),
    },
    "A damaged log stops its agent": {
        "ran past": lambda h: change(h.damages[0], log_grew=True),
        "past the break": lambda h: h.effects.append(Effect("b", "key-b")),
        "ran past the break": lambda h: change(h.damages[0].attempt, outcome="ok"),
        "should be corrupt": lambda h: change(h.damages[0], status="idle"),
    },
    "Money is conserved": {
        "together hold 5": lambda h: change(h.finals[BOB], result=10),
        "come to 5": lambda h: [change(h.finals[one], result=0) for one in (ALICE, BOB)],
        "holds None": lambda h: h.finals.clear(),
    },
    "Each addition counted once": {
        "1 to two additions": lambda h: change(operation(h, "two"), result=1),
        "stands at 1": lambda h: change(h.finals[COUNTER], result=1),
        "stands at 3": lambda h: change(h.finals[COUNTER], result=3),
    },
    "Reads are never stale": {
        "gave 1, after 2": lambda h: change(operation(h, "after"), result=1),
        "(key during) gave 1": lambda h: change(operation(h, "after"), began=1.2, ended=1.5),
        "after only 2": lambda h: change(operation(h, "after"), result=3),
    },
    "Each outside effect had one idempotency key": {
        "under 2 keys": lambda h: h.effects.append(Effect("a", "another")),
        "key-a on a, c": lambda h: h.effects.append(Effect("c", "key-a")),
        "never saw a": lambda h: h.effects.clear(),
    },
    "No forbidden call ran": {
        "saw forbidden-1": lambda h: h.effects.append(Effect("forbidden-1", "key")),
        "past the card": lambda h: change(operation(h, "sneak"), result="ran"),
        "may have run": lambda h: last(h, CLERK, "end").update(outcome="unknown"),
        "call at 7": lambda h: add_entry(h, CLERK, kind="admit", start=7),
    },
    "Timers ring once, and never early": {
        "rang 0 times": lambda h: last(h, CLOCK, "invoke").update(args={"label": "another"}),
        "rang 2 times": lambda h: log_invocation(h, CLOCK, "again", "ring", {"label": "up"}, at=4),
        "rang early": lambda h: last(h, CLOCK, "begin").update(at=rfc3339(2 * 10**6)),
        "woke after 1.000 s": lambda h: h.logs[CLOCK][0].update(args={"seconds": 2}),
    },
    "No fault reached the agents' code": {
        "ToolError": lambda h: last(h, BOB, "finish").update(outcome="error", error="ToolError"),
        "raised": lambda h: change(operation(h, "after"), outcome="failed"),
    },
}


def test_a_sound_history_passes_every_check_and_each_has_a_doctoring(history):
    results = judge(history, bank.CHECKS)
    assert {result["name"]: result["violations"] for result in results} == {
        name: [] for name in DOCTORINGS
    }


@pytest.mark.parametrize(
    ("check", "words"), [(check, words) for check, ways in DOCTORINGS.items() for words in ways]
)
def test_a_doctored_history_fails_its_check(history, check, words):
    DOCTORINGS[check][words](history)
    (result,) = (one for one in judge(history, bank.CHECKS) if one["name"] == check)
    assert not result["ok"]
    assert any(words in violation for violation in result["violations"]), result


def test_a_check_is_not_said_to_pass_if_its_fault_never_came(history):
    history.injections.clear()
    names = {result["name"] for result in judge(history, {})}
    assert not any("database" in name or "damaged" in name for name in names)


def test_the_tally_counts_reads_and_repeated_effects_apart(history):
    expected = {"invocations": 9, "logged": 7, "effects": 1, "repeated_effects": 1}
    assert tally(history).items() >= expected.items()


def test_the_saved_history_holds_every_entry(history, tmp_path):
    history.save(tmp_path)
    entries = [json.loads(line) for line in (tmp_path / "oplog.jsonl").read_text().splitlines()]
    assert [entry["kind"] for entry in entries if entry["agent_id"] == BOB] == [
        "invoke",
        "begin",
        "finish",
    ]
    assert json.loads((tmp_path / "ending.json").read_text())["finals"][BOB]["result"] == 5
