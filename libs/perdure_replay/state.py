"""What a log says about its agent, without running any of the agent's code."""

import hashlib
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from perdure_contracts.base import SECOND, Instant
from perdure_contracts.entries import (
    Branch,
    Create,
    Finish,
    Held,
    Invoke,
    Kept,
    Park,
    Schedule,
    Sleep,
    Start,
)
from perdure_contracts.holdings import Holdings
from perdure_contracts.manifest import Card
from perdure_contracts.payloads import Payload
from perdure_contracts.revisions import SnapshotPolicy
from perdure_contracts.rules import Ruling, Verdict
from perdure_replay.holdings import to_recall

AT_ONCE: Instant = 0


@dataclass(slots=True)
class OpenCall:
    """A Start that has no End yet."""

    start: Start
    attempts: int = 1
    errors: int = 0
    crashes: int = 0
    admitted: bool = False
    """Its middleware has let it through to the tool, or the other agent has accepted it."""
    abandoned: bool = False
    retry_at: Instant | None = None
    """Set while the call is known not to be running, until it is to be taken up again."""
    promise: str | None = None
    verdict: Verdict | None = None
    """The last of the call stage."""
    own_labels: frozenset[str] = frozenset()
    """Those that no other call has earned. They are for later calls, and not held against it."""
    hold: Held | None = None
    denial: Ruling | None = None
    """Of `hold`, which then stays until the End."""
    approved: tuple[Held, ...] = ()


@dataclass(slots=True)
class Invocation:
    index: int
    digest: str
    finish: Finish | None = None


@dataclass(slots=True)
class Unsnapshotted:
    """What has happened since the last snapshot, or the last try at one."""

    since: Instant = 0
    entries: int = 0
    invocations: int = 0


@dataclass(slots=True)
class AgentState:
    """`transitions.apply` is the only thing that changes it."""

    created: Create | None = None
    deleted: bool = False
    agent: str = ""
    born: int = 0
    """The index of the create or fork entry."""
    incarnation: str = ""
    revision: str = ""
    branch: Branch | None = None
    undone: list[tuple[int, int]] = field(default_factory=list)

    invocations: dict[str, Invocation] = field(default_factory=dict)
    """By idempotency key. Those that finished before the last snapshot are receipts instead."""
    queue: deque[Invoke] = field(default_factory=deque)
    running: Invoke | None = None
    cancelling: Literal["asked", "delivered"] | None = None
    calls: dict[int, OpenCall] = field(default_factory=dict)
    schedules: dict[str, Schedule] = field(default_factory=dict)
    promises: dict[str, Payload] = field(default_factory=dict)

    holdings: Holdings = field(default_factory=Holdings)
    ever_held: list[Card] = field(default_factory=list)
    """The granted cards that a replay may meet, revoked ones too."""
    cards_changed: int = 0
    labels: tuple[str, ...] = ()
    rules_revision: int = 0
    """Of the last verdict."""

    last_event: tuple[int, Instant] = (0, 0)
    sleep: Sleep | None = None
    """Set while the last turn is known to be complete and the agent only waits."""
    crashes: int = 0
    """Since the last event."""
    parked: Park | None = None
    has_receipts: bool = False
    unsnapshotted: Unsnapshotted = field(default_factory=Unsnapshotted)

    @property
    def calling(self) -> bool:
        """Whether some call is running, or should be."""
        return any(map(self._is_active, self.calls.values()))

    @property
    def due(self) -> Instant | None:
        """From when the agent needs an executor even if nobody asks for it."""
        if self.holdings.revoked and to_recall(self.holdings):
            return AT_ONCE
        if self.parked:
            return None
        waits = self.sleep and self.cancelling != "asked" if self.running else not self.queue
        if not waits or self.calling:
            return AT_ONCE
        times = [call.retry_at for call in self.calls.values() if call.retry_at]
        times += [schedule.next for schedule in self.schedules.values()]
        if self.sleep and self.sleep.until:
            times.append(self.sleep.until)
        return min(times, default=None)

    def snapshot_due(self, policy: SnapshotPolicy | None) -> Instant | None:
        """When to take a snapshot, if nothing else happens first."""
        new = self.unsnapshotted
        if policy is None or self.running or self.calls or not new.invocations:
            return None
        if policy.invocations and new.invocations >= policy.invocations:
            return AT_ONCE
        if policy.entries and new.entries >= policy.entries:
            return AT_ONCE
        return new.since + int(policy.seconds * SECOND) if policy.seconds else None

    def kept(self) -> Kept:
        assert self.created
        return Kept(
            create=self.created,
            agent=self.agent,
            born=self.born,
            incarnation=self.incarnation,
            revision=self.revision,
            queue=list(self.queue),
            schedules=list(self.schedules.values()),
            promises=self.promises,
            holdings=self.holdings,
            undone=self.undone,
            labels=self.labels,
        )

    def counts(self, index: int) -> bool:
        """Whether the entry at this index of the agent's log belongs to the agent as it is."""
        return index >= self.born and not any(start <= index < end for start, end in self.undone)

    def idempotency_key(self, start: Start) -> str:
        # With the time, since a cluster that is restored from a backup gives indexes out again.
        identity = f"{self.incarnation} {start.index} {start.at}"
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    def labels_against(self, call: OpenCall) -> tuple[str, ...]:
        """What the agent's other calls have earned."""
        return self.labels and tuple(sorted(set(self.labels) - call.own_labels))

    def _is_active(self, call: OpenCall) -> bool:
        if call.promise is not None:
            return call.abandoned or call.promise in self.promises
        return call.abandoned or call.retry_at is None
