"""This machine's signed log, from which the record takes its entries. Its methods block.

Past its bound it leaves a mark, for which a machine that fails closed refuses every call. Events
then go into a reserve. Past that they are counted on disk, and the count enters the log as soon as
there is room.
"""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Literal

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant, now
from perdure_contracts.machines import log_prefix
from perdure_contracts.record import Event, Kind
from perdure_contracts.rules import REFUSALS
from perdure_gate.events import Body
from perdure_guard import stored
from perdure_guard.enrolled.folder import Folder
from perdure_ledger import local
from perdure_ledger.key_files import KeyKind, signer_at

log = logging.getLogger(__name__)

_OWN_ALERTS = 8
"""More than the spool puts among, or after, the events of one batch."""


class Dropped(Contract):
    version: Literal[1] = 1
    events: int = 0
    since: Instant
    until: Instant = 0


class Spool:
    def __init__(self, folder: Folder, machine: str) -> None:
        self._folder = folder
        self._machine = machine
        self._turn = threading.RLock()
        self._log: local.LocalLog | None = None

    @property
    def log(self) -> local.LocalLog:
        with self._turn:
            if self._log is None:
                self._log = self._open()
            return self._log

    @property
    def first(self) -> int:
        """The index of the oldest entry that is still here."""
        return min(int(path.stem) for path in self.log.folder.glob("*.jsonl"))

    @property
    def is_full(self) -> bool:
        return os.path.exists(self._folder.full_mark)

    def explain_full(self) -> str:
        if self._folder.home.fails_closed():
            return "The spool is full, so calls are refused until its entries have been sent."
        return "The spool is full. Calls are still judged, but may go unrecorded until it is sent."

    def dropped(self) -> Dropped | None:
        return stored.read(Dropped, self._folder.dropped)

    def keep(self, bodies: Sequence[Body]) -> None:
        with self._turn:
            has_room = self._size() < limits.SPOOL_BYTES + limits.SPOOL_RESERVE_BYTES
            is_closed = self._folder.home.fails_closed()
            kept = [body for body in bodies if has_room or _must_be_kept(body, is_closed)]
            self._count(len(bodies) - len(kept))
            for run in _runs(kept):
                self.log.append(run)
            if self._size() >= limits.SPOOL_BYTES and not self.is_full:
                self._folder.home.write(self._folder.full_mark, b"")
                self.alert("spool-full", self.explain_full())

    def alert(self, action: str, text: str, **details: object) -> None:
        """Whatever room there is."""
        event = self._event("alert", action)
        event.severity, event.text, event.details = "critical", text, details
        log.critical("%s", text)
        self.log.append([event.body()])

    def newest(self, count: int) -> list[Body]:
        with self._turn:
            return [entry.body for entry in local.newest(self.log.folder, count + _OWN_ALERTS)]

    def run_from(self, start: int) -> list[str]:
        """One upload. It ends where a run does."""
        lines, size = list[str](), 0
        for entry in self.log.read(start):
            lines.append(entry.model_dump_json(exclude_none=True))
            size += len(lines[-1])
            is_long = len(lines) >= limits.RECORD_BATCH_ENTRIES - limits.GUARD_BATCH_EVENTS
            if not entry.next and (is_long or size >= limits.RECORD_INTAKE_BYTES):
                break
        return lines

    def release(self, before: int, *, keep_all: bool) -> None:
        """The record has the entries before this one. Some stay, for as long as there is room."""
        with self._turn:
            if self._size() >= limits.SPOOL_BYTES // 2:
                self.log.trim(before)
            elif not keep_all:
                self.log.trim(before - limits.SPOOL_KEPT_ENTRIES)
            if self._size() >= limits.SPOOL_BYTES:
                return
            if self.is_full:
                os.unlink(self._folder.full_mark)
            if dropped := self.dropped():
                text = f"{dropped.events:,} events were not recorded, since the spool was full."
                self.alert("events-dropped", text, **dropped.model_dump(exclude={"version"}))
                os.unlink(self._folder.dropped)

    def rotate(self, kind: KeyKind) -> str:
        """Hand the log over to a new key, and return its public half."""
        with self._turn:
            opened, successor = self.log, signer_at(self._folder.next_key, kind)
            opened.rotate(successor, self._event("key", "rotated").body())
            self._folder.next_key.replace(self._folder.key)
            return successor.public_key

    def close(self) -> None:
        with self._turn:
            if self._log:
                self._log.close()
            self._log = None

    def _open(self) -> local.LocalLog:
        folder, origin = self._folder, log_prefix(self._machine) + os.urandom(8).hex()
        first = self._event("key", "enrolled").body()
        opened = local.LocalLog(folder.spool, signer_at(folder.key), first, origin)
        if not folder.next_key.exists():
            return opened
        # A rotation was cut short. The log says how far it got.
        opened.close()
        if signer_at(folder.next_key).public_key == opened.state.key:
            folder.next_key.replace(folder.key)
        folder.next_key.unlink(missing_ok=True)
        return self._open()

    def _size(self) -> int:
        return sum(path.stat().st_size for path in self.log.folder.glob("*.jsonl"))

    def _count(self, events: int) -> None:
        if not events:
            return
        dropped = self.dropped() or Dropped(since=now())
        dropped.events, dropped.until = dropped.events + events, now()
        self._folder.write(self._folder.dropped, dropped)

    def _event(self, kind: Kind, action: str) -> Event:
        return Event(kind=kind, action=action, at=now(), source="guard", machine=self._machine)


def _must_be_kept(body: Body, is_closed: bool) -> bool:
    """Containment, and what ran before the mark was seen, if the mark lets no more run."""
    action = body.get("verdict", {}).get("action")
    is_let_through = body["kind"] in ("call", "verdict") and action not in REFUSALS
    has_run = is_let_through or body["kind"] == "result"
    return body["kind"] == "containment" or (is_closed and has_run)


def _runs(bodies: Sequence[Body]) -> Iterator[list[Body]]:
    """A batch that one signature covers must fit in one upload."""
    run, size = list[Body](), 0
    for body in bodies:
        run.append(body)
        size += len(repr(body))
        if size >= limits.RECORD_INTAKE_BYTES or len(run) >= limits.GUARD_BATCH_EVENTS:
            yield run
            run, size = [], 0
    if run:
        yield run
