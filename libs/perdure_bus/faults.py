"""Faults of work that goes on in the background."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator

from perdure_bus.rpc import as_problem
from perdure_contracts.frames import NewerFormat

log = logging.getLogger(__name__)


class Fault:
    """Logs a fault once, however long it lasts, and lets the work be tried again."""

    def __init__(self, complaint: str) -> None:
        self.detail: str | None = None
        self._complaint = complaint

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - one part's fault must not stop the others
            detail = str(error) if isinstance(error, NewerFormat) else as_problem(error).detail
            if detail != self.detail:
                log.warning("%s %s", self._complaint, detail)
            self.detail = detail
        else:
            self.detail = None


async def every(seconds: float, work: Callable[[], Awaitable[None]], complaint: str) -> None:
    """Do `work` now, and again after each pause, whatever faults it meets."""
    fault = Fault(complaint)
    while True:
        with fault.caught():
            await work()
        await asyncio.sleep(seconds)
