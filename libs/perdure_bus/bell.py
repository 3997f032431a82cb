"""Waking whoever waits for something to change."""

import asyncio
import contextlib


class Bell:
    """Take `next` first and look afterwards, so that no ring falls between the two."""

    def __init__(self) -> None:
        self.next = asyncio.Event()

    def ring(self) -> None:
        rung, self.next = self.next, asyncio.Event()
        rung.set()


async def hear(ring: asyncio.Event, seconds: float) -> None:
    """Wait until it is set, or for `seconds`."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await ring.wait()
