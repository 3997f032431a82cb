import pytest

from perdure_contracts import limits
from perdure_contracts.base import SECOND
from perdure_contracts.entries import Start
from perdure_contracts.payloads import Result
from perdure_contracts.revisions import RetryPolicy, ToolOptions
from perdure_replay import attempts
from perdure_replay.state import AgentState, OpenCall

RETRYING = ToolOptions(retry=RetryPolicy(attempts=5, first_wait=2, longest_wait=10))
BROKEN = Result.failed("error", "Broken", "")


def call(**counts):
    return OpenCall(Start(tool="t", args="{}"), **counts)


def test_waits_grow_to_their_bound_and_the_last_error_is_the_result():
    *setbacks, last = (attempts.after_result(call(errors=n), RETRYING, BROKEN, 0) for n in range(5))
    assert [setback.retry_at / SECOND for setback in setbacks] == [2, 4, 8, 10]
    assert last is BROKEN


@pytest.mark.parametrize(
    "result",
    [Result.ok("1"), Result.failed("denied", "Denied", ""), Result.failed("error", "BadValue", "")],
)
def test_what_another_attempt_would_not_mend_is_not_retried(result):
    assert attempts.after_result(call(), RETRYING, result, 0) is result


def test_a_crash_is_retried_without_a_policy_but_not_for_ever():
    assert attempts.after_crash(call(), ToolOptions(), "died", 0).cause == "crash"
    last = attempts.after_crash(call(crashes=limits.CRASHES - 1), ToolOptions(), "died", 0)
    assert last.error.type == "WorkerCrashed"


def test_an_interrupted_at_most_once_call_is_unknown():
    once = ToolOptions(at_most_once=True)
    assert attempts.after_timeout(call(), once, 0).outcome == "unknown"
    assert attempts.after_crash(call(), once, "died", 0).outcome == "unknown"


def test_a_start_whose_index_is_given_out_again_after_a_restore_has_another_key():
    state = AgentState(incarnation="one")
    lost, anew = (Start(index=7, at=at, tool="pay", args="{}") for at in (1, 2))
    assert state.idempotency_key(lost) == state.idempotency_key(lost.model_copy())
    assert state.idempotency_key(lost) != state.idempotency_key(anew)
