"""The result stage, the same for every source: what the rules read of a result, and its fate."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple, TypeVar

from perdure_contracts import limits
from perdure_contracts.calls import Call, Returned
from perdure_contracts.models_api import Score
from perdure_contracts.rules import Verdict
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor

T = TypeVar("T")

Fate = Literal["kept", "redacted", "withheld"]
Scorer = Callable[[str, float], Awaitable[Score]]
"""Scores a text for prompt injection, within so many seconds. It never raises."""

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Screening(NamedTuple):
    call: Call
    """With its result, as the rules read it."""
    verdict: Verdict
    """Of the result stage."""
    fate: Fate
    value: Any
    """What the agent may read: nothing, if it is withheld."""


async def screen(
    policy: Policy,
    call: Call,
    value: Any,
    redactor: Redactor,
    *,
    redact: bool = False,
    scorer: Scorer | None = None,
) -> Screening:
    """For a result that is a JSON value. `redact` is what the call's own verdict said."""
    text = value if isinstance(value, str) else _to_json(value)
    call, verdict = await judge_result(policy, call, text, redactor, scorer)
    fate = fate_of(verdict, redact=redact)
    if fate == "redacted":
        value, findings = await aside(len(text), lambda: redactor.value(value))
        fate = fate if findings else "kept"
    return Screening(call, verdict, fate, None if fate == "withheld" else value)


async def judge_result(
    policy: Policy, call: Call, text: str, redactor: Redactor, scorer: Scorer | None
) -> tuple[Call, Verdict]:
    """The call with its result, in which only what some rule reads is filled in."""
    result = Returned(text=text)
    if policy.searches_results:
        result.findings = await aside(len(text), lambda: redactor.findings(text))
    if scorer and policy.scores_results:
        scored = await scorer(text, policy.settings.injection_seconds)
        result.injection_score, result.injection_coverage = scored.score, scored.coverage
    returned = call.model_copy(update={"result": result})
    return returned, await aside(len(text), lambda: policy.judge(returned))


def fate_of(verdict: Verdict, *, redact: bool) -> Fate:
    """A result cannot be held, since the call has been made. So an `ask` withholds it."""
    if verdict.action not in ("allow", "flag", "redact"):
        return "withheld"
    return "redacted" if redact or verdict.redact else "kept"


async def aside(size: int, work: Callable[[], T]) -> T:
    """In a thread, if it is on so much text that other calls would feel the wait."""
    return work() if size <= limits.SCREENED_AT_ONCE_CHARS else await asyncio.to_thread(work)
