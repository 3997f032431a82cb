"""Which sessions are open, and which wait to be read. No I/O."""

import secrets
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import SECOND, Contract, Instant
from perdure_contracts.holds import REVIEWER_APP
from perdure_contracts.record_api import Found

DAY = 86400 * SECOND

KINDS = ("call", "verdict", "hold", "decision", "result", "denial", "invocation")
"""The kinds of entry that an investigator reads."""
_DEEDS = ("call", "denial")


class Stretch(Contract):
    """The entries of one session that one investigator reads."""

    session: str
    first: int
    last: int
    entries: int = 0
    has_acted: bool = False
    seen: Instant = 0
    """When it last grew, by our own clock: a machine's may be wrong."""
    agent: str = ""
    """Its investigator's name, which nobody can guess."""
    is_read: bool = False


class Docket(Contract):
    version: Literal[1] = 1
    after: int = -1
    """The index up to which the record has been sorted into stretches."""
    open: dict[str, Stretch] = Field(default_factory=dict)
    """By session. The one that has been quiet for longest comes first."""
    due: list[Stretch] = Field(default_factory=list)
    day: int = 0
    finished: int = 0
    """How many stretches have finished on that day, those over its allowance too."""
    warned: int = 0
    """The last day on which an alert has said that there were such."""

    def sort(self, entries: Iterable[Found], at: Instant, allowance: int) -> None:
        for found in entries:
            event = found.event
            session, kind = event.get("session", ""), event["kind"]
            if not 0 < len(session) <= limits.RECORD_NAME_CHARS:
                continue
            # Any other source's session is called whatever its client says.
            if event.get("source") == "agent" and session.startswith(f"{REVIEWER_APP}/"):
                continue
            if kind in KINDS:
                new = Stretch(session=session, first=found.index, last=found.index)
                stretch = self.open[session] = self.open.pop(session, new)
                stretch.last, stretch.seen = found.index, at
                stretch.entries += 1
                stretch.has_acted |= kind in _DEEDS
                if stretch.entries >= limits.INVESTIGATED_ENTRIES:
                    self._finish(session, at, allowance)
                elif len(self.open) > limits.WATCHED_SESSIONS:
                    self._finish(next(iter(self.open)), at, allowance)
            elif (kind, event.get("action")) == ("session", "ended") and session in self.open:
                self._finish(session, at, allowance)

    def finish_quiet(self, at: Instant, seconds: float, allowance: int) -> None:
        quiet = [name for name, each in self.open.items() if at - each.seen >= seconds * SECOND]
        for session in quiet:
            self._finish(session, at, allowance)

    def _finish(self, session: str, at: Instant, allowance: int) -> None:
        if not (stretch := self.open.pop(session)).has_acted:
            return
        if self.day < at // DAY:
            self.day, self.finished = at // DAY, 0
        self.finished += 1
        if self.finished <= allowance:
            stretch.agent = secrets.token_hex(16)
            self.due.append(stretch)
