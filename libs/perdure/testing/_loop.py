"""The event loop that tools run on, whose clock stands still until it is moved."""

import asyncio
import concurrent.futures
import contextvars
from collections.abc import Callable
from typing import Any, TypeVar

from perdure._hosting.surroundings import Surroundings
from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant
from perdure_replay.loop import running

T = TypeVar("T")

surroundings: contextvars.ContextVar[Surroundings] = contextvars.ContextVar("surroundings")
"""Entered for each callback that runs in a context where it is set."""

_THREAD_SECONDS = 1.0


class SkippingLoop(asyncio.SelectorEventLoop):
    """It can do real I/O, and is run a pass at a time from inside the test's own loop."""

    def __init__(self, start: Instant) -> None:
        self.clock = self._start = start
        super().__init__()
        self._clock_resolution = 0.6 / SECOND  # `next_due` rounds to a microsecond.
        self._pool = concurrent.futures.ThreadPoolExecutor(limits.TOOL_THREADS)
        self._threads: set[asyncio.Future[Any]] = set()

    def time(self) -> float:
        return (self.clock - self._start) / SECOND

    @property
    def has_ready(self) -> bool:
        return bool(self._ready)  # type: ignore[attr-defined]

    @property
    def waits_outside(self) -> bool:
        """Whether a thread, a socket or a pipe may yet wake something, beside the loop's own."""
        return bool(self._threads) or len(self._selector.get_map()) > 1  # type: ignore[attr-defined]

    def next_due(self) -> Instant | None:
        timers = self._scheduled  # type: ignore[attr-defined]
        when = min((timer.when() for timer in timers if not timer.cancelled()), default=None)
        if when is None or when * SECOND > limits.LAST_INSTANT:
            return None
        return self._start + int(round(when * SECOND))  # noqa: RUF046 - `when` is untyped

    def run_pass(self) -> None:
        with running(None):
            self.stop()
            self.run_forever()

    def call_soon(  # type: ignore[override]
        self,
        callback: Callable[..., object],
        *args: Any,
        context: contextvars.Context | None = None,
    ) -> asyncio.Handle:
        if context is not None and (place := context.get(surroundings)):
            callback, args = _within, (place, callback, *args)
        return super().call_soon(callback, *args, context=context)

    def run_in_executor(  # type: ignore[override]
        self, executor: concurrent.futures.Executor | None, func: Callable[..., T], *args: Any
    ) -> asyncio.Future[T]:
        """A quick thread is waited for here, so that results come in the same order each run."""
        thread = (executor or self._pool).submit(func, *args)
        concurrent.futures.wait([thread], _THREAD_SECONDS)
        future = asyncio.wrap_future(thread, loop=self)
        self._threads.add(future)
        future.add_done_callback(self._threads.discard)
        return future

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        super().close()


def _within(place: Surroundings, callback: Callable[..., object], *args: Any) -> None:
    with place.entered():
        callback(*args)
