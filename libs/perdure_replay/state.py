"""What a log says about its agent, without running any of the agent's code."""

import hashlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from perdure_contracts.base import Instant
from perdure_contracts.entries import (
    Abandon,
    Admit,
    Attempt,
    Begin,
    Claim,
    Crash,
    Create,
    End,
    Entry,
    Event,
    Finish,
    Invoke,
    Park,
    Resume,
    Setback,
    Sleep,
    Start,
)

AT_ONCE: Instant = 0


@dataclass(slots=True)
class OpenCall:
    """A Start that has no End yet."""

    start: Start
    attempts: int = 1
    errors: int = 0
    crashes: int = 0
    admitted: bool = False
    abandoned: bool = False
    retry_at: Instant | None = None
    """Set between a setback and the next attempt, when the call is known not to be running."""


@dataclass(slots=True)
class Invocation:
    index: int
    digest: str
    finish: Finish | None = None


@dataclass(slots=True)
class AgentState:
    length: int = 0
    clock: Instant = 0
    created: Create | None = None
    claimed_by: str | None = None
    invocations: dict[str, Invocation] = field(default_factory=dict)
    """By idempotency key."""
    queue: deque[Invoke] = field(default_factory=deque)
    running: Invoke | None = None
    calls: dict[int, OpenCall] = field(default_factory=dict)
    last_event: int = 0
    sleep: Sleep | None = None
    """Set while the last turn is known to be complete and the agent only waits."""
    crashes: int = 0
    """Since the last event."""
    parked: Park | None = None

    def apply(self, entry: Entry) -> None:
        assert entry.index == self.length
        self.length += 1
        self.clock = entry.at
        if isinstance(entry, Event):
            self.last_event, self.sleep, self.crashes = entry.index, None, 0
        if transition := _TRANSITIONS.get(type(entry)):
            transition(self, entry)

    @property
    def calling(self) -> bool:
        """Whether some call is running, or should be."""
        return any(call.retry_at is None or call.abandoned for call in self.calls.values())

    @property
    def due(self) -> Instant | None:
        """From when the agent needs an executor even if nobody asks for it."""
        if self.parked:
            return None
        if self.calling or (self.sleep is None if self.running else self.queue):
            return AT_ONCE
        times = [call.retry_at for call in self.calls.values() if call.retry_at]
        if self.sleep and self.sleep.until:
            times.append(self.sleep.until)
        return min(times, default=None)

    def idempotency_key(self, start: int) -> str:
        assert self.created
        return hashlib.sha256(f"{self.created.incarnation} {start}".encode()).hexdigest()[:32]


def _create(state: AgentState, entry: Create) -> None:
    state.created = entry


def _claim(state: AgentState, entry: Claim) -> None:
    state.claimed_by = entry.executor


def _invoke(state: AgentState, entry: Invoke) -> None:
    state.invocations[entry.key] = Invocation(entry.index, entry.digest)
    state.queue.append(entry)


def _begin(state: AgentState, entry: Begin) -> None:
    assert state.running is None
    state.running = state.queue.popleft()
    assert state.running.index == entry.invocation


def _finish(state: AgentState, entry: Finish) -> None:
    assert state.running
    state.invocations[state.running.key].finish = entry
    state.running = None


def _start(state: AgentState, entry: Start) -> None:
    state.calls[entry.index] = OpenCall(entry)


def _admit(state: AgentState, entry: Admit) -> None:
    state.calls[entry.start].admitted = True


def _setback(state: AgentState, entry: Setback) -> None:
    call = state.calls[entry.start]
    call.retry_at = entry.retry_at
    call.errors += entry.cause == "error"
    call.crashes += entry.cause == "crash"


def _attempt(state: AgentState, entry: Attempt) -> None:
    call = state.calls[entry.start]
    call.attempts, call.retry_at = entry.number, None


def _abandon(state: AgentState, entry: Abandon) -> None:
    state.calls[entry.start].abandoned = True


def _end(state: AgentState, entry: End) -> None:
    del state.calls[entry.start]


def _sleep(state: AgentState, entry: Sleep) -> None:
    state.sleep = entry


def _crash(state: AgentState, _: Crash) -> None:
    state.crashes += 1


def _park(state: AgentState, entry: Park) -> None:
    state.parked = entry


def _resume(state: AgentState, _: Resume) -> None:
    state.parked, state.crashes = None, 0


_TRANSITIONS: dict[type, Callable[[AgentState, Any], None]] = {
    Create: _create,
    Claim: _claim,
    Invoke: _invoke,
    Begin: _begin,
    Finish: _finish,
    Start: _start,
    Admit: _admit,
    Setback: _setback,
    Attempt: _attempt,
    Abandon: _abandon,
    End: _end,
    Sleep: _sleep,
    Crash: _crash,
    Park: _park,
    Resume: _resume,
}
