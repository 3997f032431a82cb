"""Reaching a verdict on all of a call, and comparing it with an earlier one."""

from perdure_contracts import limits
from perdure_contracts.calls import Call
from perdure_contracts.rules import STRICTNESS, Verdict
from perdure_gate.facts import is_read_whole
from perdure_gate.policy import Policy
from perdure_guard import weight

_TOO_LONG = "The call is too long for the rules to follow to its end. Split it into smaller ones."
_NO_ROOM = (
    "This machine has no room to record another call, until it has reached its workspace. "
    "The user can see why it has not with `perdure guard status`."
)


def judge_whole(policy: Policy, call: Call) -> Verdict:
    """Padding must not push a command or a path out of the rules' sight."""
    verdict = policy.judge(call)
    if policy.is_empty or verdict.action in ("block", "lockdown"):
        return verdict
    if weight.weighs_over(limits.GUARD_SHORT_BYTES, call.args) and not is_read_whole(call):
        return verdict.model_copy(update={"action": "block", "reason": _TOO_LONG, "asks": ()})
    return verdict


def without_room(verdict: Verdict) -> Verdict:
    """A call that could not be recorded does not run."""
    if verdict.action in ("block", "lockdown"):
        return verdict
    return Verdict(action="block", revision=verdict.revision, reason=_NO_ROOM)


def says_more(verdict: Verdict, earlier: Verdict) -> bool:
    """A rule may have been made stricter since, and have kept its id."""
    return (
        STRICTNESS[verdict.action] > STRICTNESS[earlier.action]
        or verdict.redact > earlier.redact
        or not {*verdict.rules, *verdict.observed} <= {*earlier.rules, *earlier.observed}
        or not is_answered(verdict, earlier)
    )


def is_answered(verdict: Verdict, earlier: Verdict) -> bool:
    asked = {(ask.rule, ask.decider) for ask in earlier.asks}
    return all((ask.rule, ask.decider) in asked for ask in verdict.asks)


def explain(verdict: Verdict) -> str:
    if verdict.contained or verdict.reason in (_TOO_LONG, _NO_ROOM):
        return verdict.reason
    return f"{verdict.reason} (rules: {', '.join(verdict.rules)})"
