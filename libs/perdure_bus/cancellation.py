"""Making a cancellation count on Python 3.11.

Its `asyncio.wait_for` returns the result, and forgets the cancellation, when both come at once.
nats-py waits with it for every reply and message, so under load a task that was cancelled once may
run on for ever, and whoever waits for it with it.
"""

import asyncio
import sys
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


def keep_cancellations() -> None:
    """Have this whole process wait as Python 3.12 does."""
    if sys.version_info < (3, 12):
        asyncio.wait_for = _wait_for  # type: ignore[assignment]


async def _wait_for(fut: Awaitable[T], timeout: float | None) -> T:
    async with asyncio.timeout(timeout):
        return await fut
