"""Events on their way to the record.

Any process appends its redacted events to the journal here, before it answers. Whoever holds the
daemon's lock signs them in batches, so no verdict waits for a signature or a sync.
"""

import asyncio
import json
import logging
import os
import threading
from collections.abc import Callable, Sequence

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record import Event
from perdure_gate.events import Body, redacted_body
from perdure_gate.redaction import Redactor
from perdure_guard.bodies import Bodies
from perdure_guard.enrolled.folder import Folder
from perdure_guard.home import GuardHome
from perdure_guard.journal import Journal
from perdure_guard.workspace import Workspace

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 0.2
_ANSWERED = ("call", "verdict", "result")
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Inbox:
    def __init__(self, home: GuardHome, workspace: Workspace) -> None:
        self.fault = ""
        """Why the last event could not be stored, if it could not."""
        self.observers: list[Callable[[Sequence[Body]], None]] = []
        """Each is given every batch that has been sealed, in the thread that sealed it."""
        self._home = home
        self._workspace = workspace
        self._journal = Journal(home.inbox)
        self._bodies = Bodies()
        self._full_mark = Folder(home).full_mark
        self._writing: set[asyncio.Future[None]] = set()
        self._sealing = threading.Lock()
        self._is_sure = False
        """That nothing in the journal is in the record already."""

    def admits_calls(self) -> bool:
        """With its spool full, only a machine that fails open does."""
        return not (os.access(self._full_mark, os.F_OK) and self._home.fails_closed())

    async def put(self, event: Event, *, heavy: bool = False) -> None:
        """No kill loses it once this returns. It raises only on a machine that fails closed."""
        if not heavy:
            self._write(event, self._bodies.of)
            return
        writing = asyncio.get_running_loop().run_in_executor(None, self._write, event, _body_of)
        self._writing.add(writing)
        writing.add_done_callback(self._writing.discard)
        await asyncio.shield(writing)

    async def flush(self) -> None:
        """Wait for the heavy events whose callers have not."""
        if self._writing:
            await asyncio.wait(self._writing)

    async def keep_sealing(self) -> None:
        while True:
            if self._journal.has_lines():
                try:
                    await asyncio.to_thread(self.seal)
                except Exception as error:  # noqa: BLE001
                    # Whatever is wrong with the record, calls must still be judged.
                    self._complain(f"Events wait in {self._home.inbox}, unsigned: {error}")
            await asyncio.sleep(_SWEEP_SECONDS)

    def seal(self) -> None:
        """Moves what is in the journal to the record. Only under the daemon's lock."""
        with self._sealing:
            is_sure, self._is_sure = self._is_sure, False
            if not is_sure:
                self._workspace.newest(0)  # This begins the record, if nothing has.
            for lines in self._journal.take():
                bodies = _bodies(lines) if is_sure else self._not_kept(_bodies(lines))
                is_sure = True
                for start in range(0, len(bodies), limits.GUARD_BATCH_EVENTS):
                    self._workspace.keep(batch := bodies[start : start + limits.GUARD_BATCH_EVENTS])
                    for observer in self.observers:
                        observer(batch)
            self._is_sure, self.fault = True, ""

    def _not_kept(self, bodies: list[Body]) -> list[Body]:
        """Some may have been kept by a process that then died.

        No two events are equal, since each has its time to the microsecond and a call's has its id.
        """
        from perdure_ledger.canonical import canonical_body

        kept = {canonical_body(body)[1] for body in self._workspace.newest(len(bodies))}
        return [body for body in bodies if canonical_body(body)[1] not in kept]

    def _write(self, event: Event, body_of: Callable[[Event, Redactor], Body]) -> None:
        try:
            line = _line_of(body_of(event, self._workspace.redactor()))
        except Exception as error:  # noqa: BLE001 - a refusal must not be lost with its entry
            line = _to_json(_stand_in(event, error).body())
        try:
            self._journal.append(line.encode())
        except OSError as error:
            self._complain(f"Calls are judged, but not recorded: {error}")
            if event.kind in _ANSWERED and self._home.fails_closed():
                raise Refusal(Code.UNAVAILABLE, f"It cannot be recorded: {error}") from None

    def _complain(self, fault: str) -> None:
        if not self.fault:
            log.error("%s", fault)
        self.fault = fault


def _body_of(event: Event, redactor: Redactor) -> Body:
    return redacted_body(event.body(), redactor)


def _line_of(body: Body) -> str:
    """What is nested nearly as deep as Python allows could be written here, and never read."""
    line = _to_json(body)
    if line.count("[") + line.count("{") <= limits.GUARD_EVENT_BRACKETS:
        return line
    from perdure_ledger.canonical import storable

    return _to_json(storable(body))


def _bodies(lines: list[bytes]) -> list[Body]:
    bodies = []
    for line in lines:
        try:
            bodies.append(dict(json.loads(line)))
        except (ValueError, TypeError):
            log.error("An event was cut short, as by a power cut or a full disk. It is lost.")
    return bodies


def _stand_in(event: Event, error: Exception) -> Event:
    # The error's own text may quote the call.
    text = f"An event of the kind {event.kind} is not recorded: it met a {type(error).__name__}."
    log.error("%s", text)
    return Event(
        kind="alert",
        action="unreadable",
        severity="critical",
        at=event.at,
        source="guard",
        machine=event.machine,
        call_id=event.call_id,
        text=text,
    )
