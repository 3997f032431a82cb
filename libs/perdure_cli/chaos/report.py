"""From a history to a verdict."""

from collections import Counter
from typing import TypedDict

from perdure_cli.chaos.checks import Check, any_app
from perdure_cli.chaos.history import History
from perdure_contracts import limits


class Checked(TypedDict):
    name: str
    ok: bool
    count: int
    violations: list[str]


class Tally(TypedDict):
    faults: dict[str, int]
    invocations: int
    logged: int
    entries: int
    effects: int
    repeated_effects: int
    longest_wait: float


class Report(Tally):
    """What `perdure chaos --json` prints."""

    ok: bool
    error: str | None
    seed: int
    command: str
    checks: list[Checked]
    faults_off: dict[str, str]
    evidence: str | None
    seconds: float


def judge(history: History, own_checks: dict[str, Check]) -> list[Checked]:
    checks = any_app.CHECKS | own_checks
    for fault in sorted({injection.fault for injection in history.injections}):
        checks |= any_app.CHECKS_OF_FAULTS.get(fault, {})
    results: list[Checked] = []
    for name, check in checks.items():
        found = list(check(history))
        shown = found[: limits.CHAOS_SHOWN_VIOLATIONS]
        results.append({"name": name, "ok": not found, "count": len(found), "violations": shown})
    return results


def tally(history: History) -> Tally:
    answered = [operation for operation in history.operations if operation.acknowledged]
    waits = (one.ended - one.began for one in history.operations if one.ended is not None)
    return {
        "faults": dict(sorted(Counter(one.fault for one in history.injections).items())),
        "invocations": len(answered),
        "logged": sum(operation.logged for operation in answered),
        "entries": sum(map(len, history.logs.values())),
        "effects": len(set(history.effects)),
        "repeated_effects": len(history.effects) - len(set(history.effects)),
        "longest_wait": round(max(waits, default=0), 1),
    }
