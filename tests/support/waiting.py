"""Waiting for a condition. The time limit is only there to end a test that has failed."""

import inspect

import tenacity

SECONDS = 60


def until(condition, what="", *, timeout=SECONDS):
    """Call `condition` until it returns something true, and return that.

    An AssertionError counts as "not yet", and the last one is what a time-out reports.
    """
    return tenacity.Retrying(**_policy(condition, what, timeout))(condition)


async def eventually(condition, what="", *, timeout=SECONDS):
    """`until` for async tests. `condition` may return an awaitable."""

    async def attempt():
        value = condition()
        return await value if inspect.isawaitable(value) else value

    return await tenacity.AsyncRetrying(**_policy(condition, what, timeout))(attempt)


def _policy(condition, what, timeout):
    def fail(state):
        last = state.outcome.result()
        raise AssertionError(f"Waited {timeout} s for {what or condition}; last saw {last!r}")

    return {
        "retry": tenacity.retry_if_not_result(bool)
        | tenacity.retry_if_exception_type(AssertionError),
        "wait": tenacity.wait_exponential(multiplier=0.005, max=0.1),
        "stop": tenacity.stop_after_delay(timeout),
        "retry_error_callback": fail,
    }
