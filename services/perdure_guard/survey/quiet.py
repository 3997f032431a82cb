"""Which clients run tools that no hook reports. It takes times and returns marks, with no I/O.

A client's names and arguments differ between its hook and its transcript, so a tool counts as
reported if a hook of its session reported any call while it ran.
"""

from collections import deque
from typing import Literal, NamedTuple

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Contract, Instant

Evidence = Literal["transcript", "proxy"]


class Heard(NamedTuple):
    """A hook has reported a call."""

    client: str
    session: str
    at: Instant


class Seen(NamedTuple):
    """A tool has run. An empty client or session stands for any."""

    client: str
    session: str
    asked_at: Instant
    ended_at: Instant
    evidence: Evidence


class Mark(Contract):
    evidence: Evidence
    since: Instant
    last: Instant
    session: str
    """That of the last tool."""
    tools: int = 0


class Marks(Contract):
    version: Literal[1] = 1
    clients: dict[str, Mark] = Field(default_factory=dict)


class Tally:
    def __init__(self, marks: Marks) -> None:
        self.marks = marks
        self._heard: deque[Heard] = deque(maxlen=limits.QUIET_REMEMBERED)
        self._seen: deque[tuple[Instant, Seen]] = deque(maxlen=limits.QUIET_REMEMBERED)

    def hear(self, heard: Heard) -> None:
        self._heard.append(heard)

    def see(self, seen: Seen, now: Instant) -> None:
        """It is judged later, since its hook's report may still be on its way."""
        self._seen.append((now + int(limits.QUIET_SLACK_SECONDS * SECOND), seen))

    def review(self, now: Instant) -> None:
        marks = self.marks.clients
        while self._seen and self._seen[0][0] <= now:
            _, seen = self._seen.popleft()
            if not self._was_reported(seen):
                at = seen.ended_at
                first = Mark(evidence=seen.evidence, since=at, last=at, session=seen.session)
                mark = marks.setdefault(seen.client, first)
                mark.tools += 1
                if at >= mark.last:
                    mark.last, mark.session = at, seen.session or mark.session
        for client, mark in list(marks.items()):
            is_stale = now - mark.last > limits.QUIET_DAYS * 86_400 * SECOND
            if is_stale or self._is_mended(client, mark):
                del marks[client]

    def _was_reported(self, seen: Seen) -> bool:
        slack = limits.QUIET_SLACK_SECONDS * SECOND
        start, stop = seen.asked_at - slack, seen.ended_at + slack
        if len(self._heard) == self._heard.maxlen and start < self._heard[0].at:
            return True  # It may have been, and forgotten.
        return any(
            start <= heard.at <= stop
            and seen.client in ("", heard.client)
            and seen.session in ("", heard.session)
            for heard in reversed(self._heard)
        )

    def _is_mended(self, client: str, mark: Mark) -> bool:
        """A session that was sound all along says nothing of the one that is quiet."""
        own = [heard for heard in self._heard if client in ("", heard.client)]
        earlier = {heard.session for heard in own if heard.at <= mark.last}
        sound = earlier - {mark.session} if mark.session else set()
        return any(heard.at > mark.last and heard.session not in sound for heard in own)
