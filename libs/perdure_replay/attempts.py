"""What follows an attempt at a call: its End, or a setback and then another attempt.

| The attempt          | Usually                                   | If `at_most_once` |
|----------------------|-------------------------------------------|-------------------|
| returned, was denied | End                                       | End               |
| raised               | again, as often as the retry policy says  | End               |
| timed out            | again, as often as the retry policy says  | unknown           |
| killed its worker    | again, up to `limits.CRASHES` in all      | unknown           |
| lost its executor    | again, free of charge                     | unknown           |
"""

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant
from perdure_contracts.entries import End, Setback
from perdure_contracts.payloads import Failure, Result
from perdure_contracts.revisions import RetryPolicy, ToolOptions
from perdure_replay.state import OpenCall

AFTER_CRASH = RetryPolicy(attempts=limits.CRASHES, first_wait=0.1)

BAD_VALUE = "BadValue"
"""The error type of arguments or a result that do not fit. Another attempt would do no better."""
WITHHELD = "ResultWithheld"
"""The error type of a call that ran, and whose result a rule keeps from the agent."""


def back_off(policy: RetryPolicy, earlier_failures: int) -> float:
    return min(policy.first_wait * policy.factor ** min(earlier_failures, 64), policy.longest_wait)


def after_result(
    call: OpenCall, options: ToolOptions, result: Result, now: Instant
) -> Setback | Result:
    if result.outcome != "error" or result.error is None or result.error.type == BAD_VALUE:
        return result
    if call.errors + 1 >= options.retry.attempts:
        return result
    retry_at = now + int(back_off(options.retry, call.errors) * SECOND)
    return Setback(start=call.start.index, cause="error", error=result.error, retry_at=retry_at)


def after_timeout(call: OpenCall, options: ToolOptions, now: Instant) -> Setback | Result:
    what = f'The tool "{call.start.tool}" did not finish within its {options.timeout:g} s'
    if options.at_most_once:
        return unknown(what)
    fix = "To allow it longer, write @perdure.tool(timeout=...)."
    return after_result(
        call, options, Result.failed("error", "TimeoutError", f"{what}. {fix}"), now
    )


def after_crash(call: OpenCall, options: ToolOptions, how: str, now: Instant) -> Setback | Result:
    what = f'The worker that ran the tool "{call.start.tool}" {how}'
    if options.at_most_once:
        return unknown(what)
    if call.crashes + 1 >= AFTER_CRASH.attempts:
        return Result.failed("error", "WorkerCrashed", f"{what}, on {call.crashes + 1} attempts.")
    return Setback(
        start=call.start.index,
        cause="crash",
        error=Failure.of("WorkerCrashed", f"{what}."),
        retry_at=now + int(back_off(AFTER_CRASH, call.crashes) * SECOND),
    )


def abandoned(start: int) -> End:
    error = Failure(type="Cancelled", message="The agent stopped waiting for the call.")
    return End(start=start, outcome="cancelled", error=error)


def refused(reason: str, *, may_have_run: bool) -> Result:
    """`Denied` promises that nothing ran, so after a possible attempt the outcome is unknown."""
    if may_have_run:
        return unknown(f"An attempt was made, and the next denied ({reason})")
    return Result.failed("denied", "Denied", reason)


def no_such_tool(tool: str) -> Result:
    reason = f'The app has no tool "{tool}". Define it at the top of one of its modules.'
    return Result.failed("error", "UnknownTool", reason)


def withheld(tool: str, reason: str) -> Result:
    return Result.failed("error", WITHHELD, f'"{tool}" ran, and its result is withheld. {reason}')


def unknown(what_happened: str) -> Result:
    message = f"{what_happened}, so the call may or may not have had its effect."
    return Result.failed("unknown", "OutcomeUnknown", message)
