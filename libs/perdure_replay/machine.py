"""Runs an agent's code against its log.

There is no replay mode. The machine is fed the log, entry by entry, whether that was written a
year ago or a moment ago. An event makes the code run until it must wait. A command is ticked off
against what the code has just done. What the code has done beyond the end of the log is new, and
goes to the executor, which logs it and feeds it back.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from perdure_contracts import limits
from perdure_contracts.base import Instant
from perdure_contracts.entries import (
    Abandon,
    Abort,
    Begin,
    Branch,
    Command,
    End,
    Entry,
    Event,
    Finish,
    Fork,
    Invoke,
    Log,
    Note,
    Output,
    Remark,
    Report,
    Revert,
    Snapshot,
    Start,
)
from perdure_contracts.payloads import Result, storable
from perdure_replay.attempts import unknown
from perdure_replay.divergence import Diverged, describe_frame, same_command, same_result
from perdure_replay.entropy import Entropy
from perdure_replay.loop import DeterministicLoop

_STUCK = Result.failed(
    "error",
    "Deadlock",
    "The method waits for something that can never happen: it has no call or timer open, and the "
    "agent's next invocation begins only after this one ends.",
)


def too_many_notes() -> Log:
    return Log(stream="stderr", text="[perdure] Too many lines at once: the rest are lost.")


def concerns_code(entry: Entry) -> bool:
    """Whether a machine needs to be fed this entry."""
    return isinstance(entry, Event | Command | Invoke) or (
        isinstance(entry, Note) and entry.start is None
    )


class Program(Protocol):
    """An agent's code, as the machine sees it."""

    async def invoke(self, method: str, args: str) -> Result:
        """Run a method. Its exceptions are results."""

    def change_files(self, changes: str) -> None: ...

    def pass_snapshot(self) -> None:
        """Become exactly what a copy that was restored from a snapshot here would be."""


@dataclass(slots=True, eq=False)
class _Issued:
    output: Output
    source: str = ""
    """The line of the agent's code that caused it."""
    end: "asyncio.Future[End] | None" = None
    index: int | None = None
    """Set when the entry comes back in the log."""


class Machine:
    def __init__(self, program: Program, incarnation: str, born: Instant) -> None:
        # It leaves out the half of asyncio's interface that does I/O.
        self.loop = DeterministicLoop(Entropy(incarnation), born, self._report)  # type: ignore[abstract]
        self.changed_results = 0
        """How many invocations have returned something other than what the log says."""
        self.awaited: dict[int, Start] = {}
        """The logged calls that the code waits for, by index, as the code itself made them."""
        self._program = program
        self._accepted: dict[int, Invoke] = {}
        self._unlogged: deque[_Issued] = deque()
        self._notes = self._reports = 0
        self._waiting: dict[int, _Issued] = {}
        self._main: asyncio.Task[Result] | None = None
        self._winding_down = False
        self._instead: Result | None = None

    def feed(self, entries: Iterable[Entry]) -> None:
        """Raises `Diverged` where the code and the log part ways."""
        with self.loop.current():
            for entry in entries:
                if isinstance(entry, Event):
                    self._deliver(entry)
                elif isinstance(entry, Command):
                    self._tick_off(entry)
                elif isinstance(entry, Invoke):
                    self._accepted[entry.index] = entry
                elif isinstance(entry, Note) and entry.start is None:
                    self._forget_note(entry)

    @property
    def outputs(self) -> list[Output]:
        """What the code has done that is not in the log yet."""
        return [issued.output for issued in self._unlogged]

    @property
    def wake_at(self) -> Instant | None:
        return self.loop.next_due()

    def close(self) -> None:
        self.loop.close()

    # For the agent's code

    async def call(self, start: Start, source: str) -> End:
        issued = _Issued(start, source, self.loop.create_future())
        assert issued.end
        self._unlogged.append(issued)
        try:
            return await issued.end
        except asyncio.CancelledError:
            if issued.index is None:
                self._unlogged.remove(issued)
            elif self._waiting.pop(issued.index, None):
                self._unlogged.append(_Issued(Abandon(start=issued.index), source))
            raise
        finally:
            if issued.index is not None:
                del self.awaited[issued.index]

    def note(self, note: Remark) -> None:
        if isinstance(note, Report):
            self._reports += 1
            if self._reports > limits.REPORTS_AT_ONCE:
                raise OverflowError(f"Await something after {limits.REPORTS_AT_ONCE} reports.")
        else:
            self._notes += 1
            if self._notes > limits.NOTES_AT_ONCE:
                return
            note = too_many_notes() if self._notes == limits.NOTES_AT_ONCE else note
        self._unlogged.append(_Issued(note))

    def _report(self, text: str) -> None:
        self.note(Log(stream="stderr", text=storable(text, limits.NOTE_CHARS)))

    # Events

    def _deliver(self, event: Event) -> None:
        # A branch may come in the middle of a turn, whose remainder is then logged after it.
        if not isinstance(event, Branch):
            for issued in self._unlogged:
                if isinstance(issued.output, Command):
                    source = issued.source or self._whereabouts()
                    raise Diverged(event.index, None, issued.output, source)
            self._unlogged.clear()
            self._notes = self._reports = 0
        self.loop.clock = max(self.loop.clock, event.at)
        self.loop.entropy.move_to(event.index)
        if handler := _EVENTS.get(type(event)):
            handler(self, event)
        self.loop.run_until_idle()
        while self._main and self._wind_down(self._main):
            self.loop.run_until_idle()

    def _begin(self, begin: Begin) -> None:
        invoke = self._accepted.pop(begin.invocation)
        assert isinstance(invoke.args, str)
        if self._main:
            raise Diverged(begin.index, begin, None, self._whereabouts())
        self.loop.renumber()
        self._main = self.loop.create_task(self._program.invoke(invoke.method, invoke.args))

    def _end(self, end: End) -> None:
        if end.changes is not None:
            assert isinstance(end.changes, str)
            self._program.change_files(end.changes)
        if (issued := self._waiting.pop(end.start, None)) and issued.end and not issued.end.done():
            issued.end.set_result(end)

    def _abort(self, _: Abort) -> None:
        if self._main:
            self._main.cancel()

    def _snapshot(self, snapshot: Snapshot) -> None:
        if self._main:
            raise Diverged(snapshot.index, snapshot, None, self._whereabouts())
        self._program.pass_snapshot()

    def _branch(self, branch: Branch) -> None:
        self.loop.entropy.seed = branch.incarnation
        self._accepted.clear()
        self._unlogged = deque(i for i in self._unlogged if not isinstance(i.output, Abandon))
        result = unknown("The call was open at the point of a fork or a revert")
        for index, issued in list(self._waiting.items()):
            if self.awaited[index].via in ("promise", "webhook"):  # They have no effect to repeat.
                del self._waiting[index], self.awaited[index]
                issued.index = None
                self._unlogged.append(issued)
            else:
                self._end(End(start=index, **dict(result)))

    def _wind_down(self, main: asyncio.Task[Result]) -> bool:
        """Move the invocation towards its end, if it is time. True if that woke any code."""
        if not self.loop.tasks:
            self._finish(main)
            return False
        if main.done() and not self._winding_down and not self.loop.unhurried_blocks:
            self._winding_down = True
        elif not self._is_stuck():
            return False
        elif self._instead is None:
            self._instead = _STUCK
        else:  # They have been cancelled, and wait again for nothing.
            self.loop.unwind()
            self._finish(main)
            return False
        for task in list(self.loop.tasks):
            task.cancel()
        return True

    def _is_stuck(self) -> bool:
        for issued in self._unlogged:
            if issued.end:
                return False
        return not self._waiting and self.loop.next_due() is None

    def _finish(self, main: asyncio.Task[Result]) -> None:
        if not main.done() or main.cancelled():
            result = self._instead or Result.failed("cancelled", "Cancelled", "It was cancelled.")
        else:
            result = main.result()
        self._unlogged.append(_Issued(Finish(**vars(result))))
        self._main = self._instead = None
        self._winding_down = False
        self.loop.drop_timers()

    # Commands and notes

    def _tick_off(self, logged: Command) -> None:
        for issued in self._unlogged:
            if same_command(logged, issued.output):
                break
        else:
            raise self._mismatch(logged)
        self._unlogged.remove(issued)
        issued.index = logged.index
        if issued.end and isinstance(issued.output, Start):
            self._waiting[logged.index] = issued
            self.awaited[logged.index] = issued.output
        elif isinstance(logged, Finish) and isinstance(issued.output, Finish):
            self.changed_results += not same_result(logged, issued.output)

    def _mismatch(self, logged: Command) -> Diverged:
        for issued in self._unlogged:
            if isinstance(issued.output, Command):
                # A framework makes its calls from tasks of its own, with no frame of the app's.
                source = issued.source or self._whereabouts()
                return Diverged(logged.index, logged, issued.output, source)
        return Diverged(logged.index, logged, None, self._whereabouts())

    def _forget_note(self, logged: Note) -> None:
        for issued in self._unlogged:
            if type(issued.output) is type(logged):
                self._unlogged.remove(issued)
                return

    def _whereabouts(self) -> str:
        """The line at which the method waits."""
        awaited: Any = self._main.get_coro() if self._main else None
        source = ""
        while frame := getattr(awaited, "cr_frame", None):
            source = describe_frame(frame) or source
            awaited = awaited.cr_await
        return source


_EVENTS: dict[type[Event], Callable[[Machine, Any], None]] = {
    Begin: Machine._begin,
    End: Machine._end,
    Abort: Machine._abort,
    Snapshot: Machine._snapshot,
    Fork: Machine._branch,
    Revert: Machine._branch,
}
