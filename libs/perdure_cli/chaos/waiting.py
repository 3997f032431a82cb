"""Waiting, on the event loop, for a cluster to come round."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from perdure._address import UNREACHABLE
from perdure.errors import RequestError
from perdure_contracts.problems import Code

T = TypeVar("T")

_PASSING = (Code.UNAVAILABLE, Code.OVERLOADED, UNREACHABLE)
_WAIT = tenacity.wait_exponential(multiplier=0.05, max=0.25)


class NotYet(Exception):
    """Says what is still amiss."""


async def patiently(attempt: Callable[[], Awaitable[T]], seconds: float | None = None) -> T:
    """Try while the cluster is away or `attempt` raises `NotYet`, which the last try raises too."""
    last = "Nothing answered"

    def may_pass(error: BaseException) -> bool:
        nonlocal last
        away = isinstance(error, RequestError) and error.code in _PASSING
        if passing := away or isinstance(error, NotYet):
            last = str(error).removesuffix(".")
        return passing

    async def once() -> T:
        return await attempt()

    retrying = tenacity.AsyncRetrying(retry=tenacity.retry_if_exception(may_pass), wait=_WAIT)
    try:
        async with asyncio.timeout(seconds) as limit:
            return await retrying(once)
    except TimeoutError:
        if not limit.expired():
            raise
        raise NotYet(f"{last}, after {seconds:g} s.") from None
