"""Waiting for another process to get somewhere."""

from collections.abc import Callable
from typing import TypeVar

import tenacity

T = TypeVar("T")


def poll(look: Callable[[], T], enough: Callable[[T], bool], seconds: float | None = None) -> T:
    """What `look` saw last: when that was enough, or when the time ran out."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda seen: not enough(seen)),
        wait=tenacity.wait_exponential(multiplier=0.005, max=0.05),
        stop=tenacity.stop_never if seconds is None else tenacity.stop_after_delay(seconds),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    return retrying(look)


def wait_for(condition: Callable[[], bool], seconds: float | None = None) -> bool:
    """Whether `condition` came true in time."""
    return poll(condition, bool, seconds)
