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
    Begin,
    Command,
    Create,
    Denial,
    End,
    Entry,
    Event,
    Finish,
    Invoke,
    Log,
    Note,
    Output,
    Start,
)
from perdure_contracts.payloads import Result, storable
from perdure_replay.divergence import Diverged, describe_frame, same_command
from perdure_replay.entropy import Entropy
from perdure_replay.loop import DeterministicLoop

_STUCK = Result.failed(
    "error",
    "Deadlock",
    "The method waits for something that can never happen: it has no call or timer open, and the "
    "agent's next invocation begins only after this one ends.",
)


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


@dataclass(slots=True, eq=False)
class _Issued:
    output: Output
    source: str = ""
    """The line of the agent's code that caused it."""
    end: "asyncio.Future[End] | None" = None
    index: int | None = None
    """Set when the entry comes back in the log."""


class Machine:
    def __init__(self, program: Program, create: Create) -> None:
        entropy = Entropy(create.incarnation)
        # It leaves out the half of asyncio's interface that does I/O.
        self.loop = DeterministicLoop(entropy, create.at, self._report)  # type: ignore[abstract]
        self._program = program
        self._accepted: dict[int, Invoke] = {}
        self._unlogged: deque[_Issued] = deque()
        self._notes = 0
        self._waiting: dict[int, asyncio.Future[End]] = {}
        self._invocation: int | None = None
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
                    self._forget_note()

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

    def note(self, note: Denial | Log) -> None:
        self._notes += 1
        if self._notes == limits.NOTES_AT_ONCE:
            note = Log(stream="stderr", text="[perdure] Too many lines at once: the rest are lost.")
        if self._notes <= limits.NOTES_AT_ONCE:
            self._unlogged.append(_Issued(note))

    def _report(self, text: str) -> None:
        self.note(Log(stream="stderr", text=storable(text, limits.NOTE_CHARS)))

    # Events

    def _deliver(self, event: Event) -> None:
        for issued in self._unlogged:
            if isinstance(issued.output, Command):
                raise Diverged(event.index, None, issued.output, issued.source)
        self._unlogged.clear()
        self._notes = 0
        self.loop.clock = event.at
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
        self._invocation = invoke.index
        self._main = self.loop.create_task(self._program.invoke(invoke.method, invoke.args))

    def _end(self, end: End) -> None:
        if end.changes is not None:
            assert isinstance(end.changes, str)
            self._program.change_files(end.changes)
        if (waiting := self._waiting.pop(end.start, None)) and not waiting.done():
            waiting.set_result(end)

    def _wind_down(self, main: asyncio.Task[Result]) -> bool:
        """Move the invocation towards its end, if it is time. True if that woke any code."""
        if not self.loop.tasks:
            self._finish(main)
            return False
        if main.done() and not self._winding_down:
            self._winding_down = True
        elif self._is_stuck() and self._instead is None:
            self._instead = _STUCK
        else:
            return False
        for task in list(self.loop.tasks):
            task.cancel()
        return True

    def _is_stuck(self) -> bool:
        calling = self._waiting or any(issued.end for issued in self._unlogged)
        return not calling and self.loop.next_due() is None

    def _finish(self, main: asyncio.Task[Result]) -> None:
        if main.cancelled():
            result = self._instead or Result.failed("cancelled", "Cancelled", "It was cancelled.")
        else:
            result = main.result()
        assert self._invocation is not None
        self._unlogged.append(_Issued(Finish(invocation=self._invocation, **dict(result))))
        self._main = self._invocation = self._instead = None
        self._winding_down = False
        self.loop.drop_timers()

    # Commands and notes

    def _tick_off(self, logged: Command) -> None:
        commands = (issued for issued in self._unlogged if isinstance(issued.output, Command))
        issued = next((each for each in commands if same_command(logged, each.output)), None)
        if issued is None:
            raise self._mismatch(logged)
        self._unlogged.remove(issued)
        issued.index = logged.index
        if issued.end:
            self._waiting[logged.index] = issued.end

    def _mismatch(self, logged: Command) -> Diverged:
        for issued in self._unlogged:
            if isinstance(issued.output, Command):
                return Diverged(logged.index, logged, issued.output, issued.source)
        return Diverged(logged.index, logged, None, self._whereabouts())

    def _forget_note(self) -> None:
        for issued in self._unlogged:
            if isinstance(issued.output, Note):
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
}
