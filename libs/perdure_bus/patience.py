"""Trying again, for the faults that pass by themselves."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import ParamSpec, TypeVar

import nats.errors
import nats.js.errors
import tenacity

from perdure_contracts.problems import Code, Refusal

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_PASSING = (
    TimeoutError,
    nats.errors.NoRespondersError,
    nats.errors.OutboundBufferLimitError,
    nats.errors.ConnectionReconnectingError,
    nats.js.errors.NoStreamResponseError,
    nats.js.errors.ServiceUnavailableError,
)
# JetStream's codes for faults of a cluster that pass, though their status is not 503
_PASSING_CODES = (
    10009,  # This server is not the leader.
    10118,  # The stream is offline.
    10119,  # The consumer is offline.
)


def is_passing(error: BaseException) -> bool:
    """Whether the error only says that a server or a service is away."""
    if isinstance(error, Refusal):
        return error.code is Code.UNAVAILABLE
    if isinstance(error, RuntimeError) and str(error).endswith("the handler is closed"):
        return True  # uvloop's, for a write to a connection whose loss nats-py has yet to notice.
    # Some of nats-py's kinds of APIError have neither attribute.
    status, code = getattr(error, "code", None), getattr(error, "err_code", None)
    if isinstance(error, nats.js.errors.APIError) and (
        code in _PASSING_CODES or status == HTTPStatus.TOO_MANY_REQUESTS
    ):
        return True
    return isinstance(error, _PASSING)


class Patience:
    """`await Patience(30)(function, *args)` tries for 30 s. With no limit it tries without end."""

    def __init__(
        self, seconds: float | None = None, *, when: Callable[[BaseException], bool] = is_passing
    ) -> None:
        self._seconds = math.inf if seconds is None else seconds
        self._when = when

    async def __call__(
        self, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        # Nearly every first try succeeds, and setting tenacity up costs more than most of them.
        deadline = time.monotonic() + self._seconds
        try:
            return await function(*args, **kwargs)
        except Exception as error:
            if not self._when(error) or time.monotonic() >= deadline:
                raise
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(self._when),
            wait=tenacity.wait_random_exponential(multiplier=0.02, min=0.01, max=0.5),
            stop=tenacity.stop_after_delay(deadline - time.monotonic()),
            before_sleep=_report,
            reraise=True,
        )
        return await retrying(function, *args, **kwargs)


def _report(state: tenacity.RetryCallState) -> None:
    # At the 8th, 16th, 32nd... failure, so that a long outage does not fill the log.
    tries = state.attempt_number
    if tries >= 8 and tries.bit_count() == 1 and state.outcome:
        what = getattr(state.fn, "__qualname__", "an operation")
        log.warning("%s has failed %d times: %r", what, tries, state.outcome.exception())
