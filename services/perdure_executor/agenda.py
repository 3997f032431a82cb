"""When each agent needs an executor, so that work finishes even if nobody asks again."""

import asyncio
import heapq
from collections.abc import Callable

from prometheus_client import Gauge

from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.names import AgentId

_OVERDUE = Gauge("perdure_agents_overdue", "Agents with work to do now, in memory or not.")
_SWEEP_SECONDS = 0.25


class Agenda:
    def __init__(self, load: Callable[[AgentId], object]) -> None:
        """`load` makes sure that an agent is in memory, and returns nothing if there is no room."""
        self._due: dict[str, Instant] = {}
        self._coming: list[tuple[Instant, str]] = []
        self._overdue: dict[str, AgentId] = {}
        """They stay here until the log says otherwise, so a copy that fails is loaded again."""
        self._sweep: asyncio.TimerHandle | None = None
        self._sweep_at: Instant = 0
        self._load = load
        _OVERDUE.set_function(lambda: len(self._overdue))

    def set(self, subject: str, due: Instant | None) -> None:
        if self._due.get(subject) == due:
            return
        self._overdue.pop(subject, None)
        if due is None:
            del self._due[subject]
            return
        self._due[subject] = due
        heapq.heappush(self._coming, (due, subject))
        if len(self._coming) > 2 * len(self._due) + 1000:
            self._coming = sorted((at, name) for name, at in self._due.items())
        self._sweep_by(due)

    def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()

    def _sweep_by(self, instant: Instant) -> None:
        # Not at once: a busy executor's own frames make agents due thousands of times a second.
        instant = max(instant, now() + SECOND // 100)
        if self._sweep is None or instant < self._sweep_at:
            self.close()
            delay = min((instant - now()) / SECOND, 60)
            self._sweep = asyncio.get_running_loop().call_later(delay, self._load_overdue)
            self._sweep_at = instant

    def _load_overdue(self) -> None:
        self._sweep = None
        while self._coming and self._coming[0][0] <= now():
            due, subject = heapq.heappop(self._coming)
            if self._due.get(subject) == due:
                self._overdue[subject] = AgentId.from_subject(subject)
        for agent in self._overdue.values():
            if self._load(agent) is None:
                break
        if self._overdue:
            self._sweep_by(now() + int(_SWEEP_SECONDS * SECOND))
        if self._coming:
            self._sweep_by(self._coming[0][0])
