"""Work that is done again and again in the background."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from perdure_bus.rpc import as_problem

log = logging.getLogger(__name__)


async def every(seconds: float, work: Callable[[], Awaitable[None]], complaint: str) -> None:
    """Do `work` now, and again after each pause. A fault is logged once, however long it lasts."""
    fault = None
    while True:
        try:
            await work()
        except Exception as error:  # noqa: BLE001 - no fault here may take histories down with it
            fault, last = as_problem(error).detail, fault
            if fault != last:
                log.warning("%s %s", complaint, fault)
        else:
            fault = None
        await asyncio.sleep(seconds)
