"""Exceptions to data, and back. An agent sees only the data, so a replay raises the same."""

import os
import traceback
from collections.abc import Callable
from typing import TypeVar

from perdure._signatures import BadValue
from perdure.errors import Denied, OutcomeUnknown, ToolError
from perdure_contracts.payloads import Failure, Outcome, Result
from perdure_replay.attempts import BAD_VALUE

T = TypeVar("T")

_OUR_PACKAGES = ("perdure", "perdure_replay", "perdure_executor", "perdure_sandbox", "importlib")
_AFTER_REDACTION = (
    "\nA rule has put placeholders in this result. Let such a field be any str, or narrow the rule."
)


def failure(error: BaseException) -> Failure:
    try:
        message = str(error)
    except Exception:  # noqa: BLE001 - the user's `__str__` is what failed
        message = "(its message cannot be printed)"
    name = BAD_VALUE if isinstance(error, BadValue) else type(error).__name__
    return Failure.of(name, message, _traceback(error))


def error_result(error: BaseException) -> Result:
    """What a method comes to when it raises."""
    if is_out_of_memory(error):
        raise MemoryError from error
    return Result(outcome="error", error=failure(error))


def call_result(error: BaseException) -> Result:
    """What a call comes to when its tool or middleware raises."""
    if isinstance(error, ToolError):  # From further down the chain, so it is not wrapped again.
        return Result.failed("error", error.type_name, error.message)
    outcome: Outcome = "error"
    if isinstance(error, Denied | OutcomeUnknown):
        outcome = "denied" if isinstance(error, Denied) else "unknown"
    return Result(outcome=outcome, error=failure(error))


def value_of(result: Result, decode: Callable[[str], T]) -> T:
    """The call's value, or else raise what it came to."""
    if result.error is None:
        assert isinstance(result.result, str)
        try:
            return decode(result.result)
        except BadValue as error:
            advice = _AFTER_REDACTION if "[REDACTED:" in result.result else ""
            raise ToolError(BAD_VALUE, f"{error}{advice}") from None
    if result.outcome == "denied":
        raise Denied(result.error.message)
    if result.outcome == "unknown":
        raise OutcomeUnknown(result.error.message)
    raise ToolError(result.error.type, result.error.message)


def is_out_of_memory(error: BaseException) -> bool:
    """Running out of memory depends on the host, so it is a crash and never a logged result."""
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(MemoryError) is not None
    return isinstance(error, MemoryError)


def _traceback(error: BaseException) -> str:
    """Without perdure's own frames, which only hide the user's."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not _is_ours(frame.filename)]
    return "".join(report.format())


def _is_ours(filename: str) -> bool:
    folders = filename.split(os.sep)[-3:-1]
    return filename.startswith("<frozen") or any(folder in _OUR_PACKAGES for folder in folders)
