"""An event loop whose every decision follows from the order of the events that it is given."""

import asyncio
import contextlib
import gc
import heapq
import itertools
import math
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextvars import Context, copy_context
from typing import Any, NamedTuple, TypeVar

from perdure_contracts.base import SECOND, Instant
from perdure_replay.entropy import Entropy

T = TypeVar("T")

_CENTURY = 100 * 365 * 86400
"""In seconds. It stands for `math.inf`, which a log cannot hold."""

_REFUSALS = 100
"""How often a task that is being unwound is told to exit. One that catches all would never."""

_TASK_PER_THREAD = sys.version_info >= (3, 14)

_collecting = False


def _watch_collector(phase: str, _: object) -> None:
    global _collecting
    _collecting = phase == "start"


gc.callbacks.append(_watch_collector)


@contextlib.contextmanager
def running(loop: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    """Make `loop` this thread's running loop, even from inside a task of another."""
    outer = asyncio._get_running_loop()
    # From 3.14 on a thread has one current task, not one for each loop, and no other can start.
    task = asyncio.current_task(outer) if outer and _TASK_PER_THREAD else None
    if outer and task:
        asyncio._leave_task(outer, task)
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)
        if outer and task:
            asyncio._enter_task(outer, task)


class _Future(asyncio.Future[T]):
    """Hashed by number instead of by address, so that a set of them has the same order each run."""

    number: int

    def __hash__(self) -> int:
        return self.number


class _Task(asyncio.Task[T]):
    number: int
    context: Context

    def __hash__(self) -> int:
        return self.number


class _Timer(NamedTuple):
    due: Instant
    number: int
    handle: asyncio.TimerHandle


class DeterministicLoop(asyncio.AbstractEventLoop):
    """It never waits. Its owner sets `clock`, and runs it until nothing is left to do."""

    def __init__(self, entropy: Entropy, born: Instant, report: Callable[[str], None]) -> None:
        self.entropy = entropy
        self.clock = born
        self.tasks: dict[_Task[Any], None] = {}
        """The unfinished tasks, oldest first. Held here, so that none depends on the collector."""
        self.unhurried_blocks = 0
        self._born = born
        self._report = report
        self._ready: deque[asyncio.Handle] = deque()
        self._timers: list[_Timer] = []
        self._cancelled_timers = 0
        self._closed = False
        self._refusals = 0
        self.renumber()

    def renumber(self) -> None:
        """Start the tasks' numbers afresh, so that an invocation owes nothing to earlier ones."""
        # asyncio keeps all of a process's tasks in one set, so agents must not share numbers.
        self._first_number = int.from_bytes(self.entropy.derive("tasks")[:4]) << 24
        self.next_number = itertools.count(self._first_number).__next__

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Be this thread's running loop, which is also what switches `intercept` on."""
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, self._finalize_generator)
        try:
            with running(self):
                yield
        finally:
            sys.set_asyncgen_hooks(*hooks)

    @contextlib.contextmanager
    def unhurried(self) -> Iterator[None]:
        """While any task is in such a block, the end of the method does not cancel the others."""
        self.unhurried_blocks += 1
        try:
            yield
        finally:
            self.unhurried_blocks -= 1

    def run_until_idle(self) -> None:
        ready, timers = self._ready, self._timers
        while True:
            while timers and timers[0].due <= self.clock:
                ready.append(heapq.heappop(timers).handle)
            if not ready:
                return
            for _ in range(len(ready)):
                if not (handle := ready.popleft()).cancelled():
                    handle._run()

    def next_due(self) -> Instant | None:
        while self._timers and self._timers[0].handle.cancelled():
            heapq.heappop(self._timers)
        return self._timers[0].due if self._timers else None

    def drop_timers(self) -> None:
        self._timers.clear()

    def close(self) -> None:
        self.unwind()
        self._closed = True

    def unwind(self) -> None:
        """End every task now. Left to the collector, they would unwind in another's turn."""
        was_closed, self._closed = self._closed, True
        with self.current():
            for task in list(self.tasks):
                task._log_destroy_pending = False  # type: ignore[attr-defined]
                self._refusals = _REFUSALS
                # Whatever a `finally` block raises here belongs to no history.
                with contextlib.suppress(BaseException):
                    task.context.run(task.get_coro().close)
        self._closed = was_closed
        self.tasks.clear()
        self._ready.clear()
        self._timers.clear()

    def _refuse_to_wait(self) -> None:
        """A block that tries to wait while it is being unwound is told again to exit."""
        if self._closed and self._refusals:
            self._refusals -= 1
            raise GeneratorExit

    def _finalize_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        # Losing its last reference happens at the same point in every run. A collection does not.
        if not _collecting and not self._closed and asyncio._get_running_loop() is self:
            self.create_task(generator.aclose())

    # What follows is asyncio's interface.

    def time(self) -> float:
        return (self.clock - self._born) / SECOND

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        handle = asyncio.Handle(callback, args, self, context)
        self._ready.append(handle)
        return handle

    call_soon_threadsafe = call_soon  # type: ignore[assignment]

    def call_later(  # type: ignore[override]
        self,
        delay: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        return self.call_at(self.time() + delay, callback, *args, context=context)

    def call_at(  # type: ignore[override]
        self,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        handle = asyncio.TimerHandle(when, callback, args, self, context)
        if when <= self.time():
            due = self.clock
        else:
            # A microsecond late, so that no rounding makes a sleep look too short.
            due = self._born + math.ceil(min(when, _CENTURY) * SECOND) + 1
        heapq.heappush(self._timers, _Timer(due, self.next_number(), handle))
        return handle

    def _timer_handle_cancelled(self, _: asyncio.TimerHandle) -> None:
        self._cancelled_timers += 1
        if self._cancelled_timers > max(100, len(self._timers) // 2):
            self._timers[:] = sorted(t for t in self._timers if not t.handle.cancelled())
            self._cancelled_timers = 0

    def create_future(self) -> asyncio.Future[Any]:
        self._refuse_to_wait()
        future: _Future[Any] = _Future(loop=self)
        future.number = self.next_number()
        return future

    def create_task(  # type: ignore[override]
        self,
        coro: Coroutine[Any, Any, T],
        *,
        name: str | None = None,
        context: Context | None = None,
        **_: object,
    ) -> asyncio.Task[T]:
        if self._closed:
            coro.close()
            self._refuse_to_wait()
        task: _Task[T] = _Task.__new__(_Task)
        task.number = self.next_number()
        task.context = copy_context() if context is None else context
        name = name or f"Task-{task.number - self._first_number}"
        _Task.__init__(task, coro, loop=self, name=name, context=task.context)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    def run_in_executor(  # type: ignore[override]
        self, executor: object, func: Callable[..., T], *args: Any
    ) -> asyncio.Future[T]:
        """Run `func` on the loop itself: a thread would finish at a different point each run."""

        async def run() -> T:
            return func(*args)

        return self.create_task(run())

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if isinstance(error := context.get("exception"), MemoryError):
            raise error
        if not self._closed and asyncio._get_running_loop() is self:
            self._report(f"{context['message']}: {error!r}")

    def get_task_factory(self) -> None:
        return None

    def get_exception_handler(self) -> None:
        return None

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return not self._closed

    def is_closed(self) -> bool:
        return self._closed


def running_loop() -> DeterministicLoop | None:
    """The loop of the agent whose code is running in this thread, if any."""
    loop = asyncio._get_running_loop()
    return loop if isinstance(loop, DeterministicLoop) else None
