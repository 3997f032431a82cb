"""Refusing a call that cannot be recorded, and comparing a verdict with an earlier one."""

from perdure_contracts.rules import REFUSALS, STRICTNESS, Verdict

_NO_ROOM = (
    "This machine has no room to record another call, until it has reached its workspace. "
    "The user can see why it has not with `perdure guard status`."
)


def without_room(verdict: Verdict) -> Verdict:
    """A call that could not be recorded does not run."""
    if verdict.action in REFUSALS:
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
    if not verdict.rules:
        return verdict.reason
    return f"{verdict.reason} (rules: {', '.join(verdict.rules)})"
