"""What guards and other services send to the record, and guards' keys."""

import contextlib
import hashlib
from collections.abc import Callable
from urllib.parse import quote

from pydantic import ValidationError

from perdure_bus.messages import Messages
from perdure_bus.record import StoredBatch
from perdure_contracts.base import now
from perdure_contracts.ledger import KeyChange, Revoke, SignedEntry
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record import Event
from perdure_contracts.record_api import (
    NOTE_SUBJECT,
    Enrolment,
    Note,
    Noted,
    Receipt,
    Revocation,
    Submission,
)
from perdure_contracts.streams import RECORD
from perdure_ledger import sequencing
from perdure_ledger.entries import read_entry
from perdure_ledger.sequencing import Draft
from perdure_ledger.signing import BadKey, verifier_of
from perdure_ledger.state import Chain
from perdure_record.cleaning import Cleaner, fit
from perdure_record.log import Addition, Log, Tip
from perdure_record.reading import Reader, no_entry

_NOT_FROM_GUARDS = (
    *("invocation", "agent", "hold", "decision", "correction"),
    *("deployment", "rules", "settings", "token", "person", "secret"),
)


class Submissions:
    def __init__(self, messages: Messages, log: Log, cleaner: Cleaner, reader: Reader) -> None:
        self._messages = messages
        self._log = log
        self._cleaner = cleaner
        self._reader = reader

    async def note(self, note: Note) -> Noted:
        subject = NOTE_SUBJECT.format(note=hashlib.sha256(note.id.encode()).hexdigest()[:32])
        (body,) = await self._cleaner.bodies([note.event.body()])
        noted = Noted(index=0, is_new=False)

        async def missing(tip: Tip) -> Addition | None:
            if earlier := await self._messages.last(RECORD, subject):
                noted.index = StoredBatch(earlier).head.first
                return None
            for index in note.event.about:
                if not 0 <= index < tip.head.size:
                    raise no_entry(index, tip.head.size)
            noted.index, noted.is_new = tip.head.size, True
            return Addition([Draft(fit(body))], subject=subject)

        await self._log.append(missing)
        return noted

    async def enrol(self, request: Enrolment) -> Receipt:
        enrol = request.enrol
        try:
            verifier_of(enrol.key)
        except BadKey as error:
            raise Refusal(Code.INVALID, f"The machine's key is none: {error}.") from None

        def is_done(known: Chain | None) -> bool:
            return known is not None and not known.revoked and known.key == enrol.key

        event = Event(kind="key", action="enrolled", at=now(), name=enrol.log)
        return await self._change_keys(event, request, enrol, is_done)

    async def revoke(self, request: Revocation) -> Receipt:
        event = Event(kind="key", action="revoked", at=now(), name=request.log, text=request.note)
        revoke = Revoke(log=request.log)
        return await self._change_keys(event, request, revoke, lambda k: bool(k and k.revoked))

    async def submit(self, submission: Submission) -> Receipt:
        """A run that does not begin where the record has got to is not taken, and is told where."""
        sent = [_entry(line, submission.log) for line in submission.lines]
        tip = await self._log.begun()
        # Checked before they are cleaned, which is the larger work, and again as they are added.
        if fresh := _fresh(tip, submission.log, sent):
            events = [_event(entry, submission.machine).body() for entry in fresh]
            bodies = await self._cleaner.bodies(events)
            drafts = [Draft(fit(b), source=e) for b, e in zip(bodies, fresh, strict=True)]
            checked = tip.state.source(submission.log)

            async def missing(tip: Tip) -> Addition | None:
                return Addition(drafts) if tip.state.source(submission.log) == checked else None

            tip = await self._log.append(missing)
        return await self._receipt(tip, submission.log, submission.seen)

    async def _change_keys(
        self,
        event: Event,
        request: Enrolment | Revocation,
        change: KeyChange,
        is_done: Callable[[Chain | None], bool],
    ) -> Receipt:
        event.machine, event.by = request.machine, request.by
        (body,) = await self._cleaner.bodies([event.body()], hurry=True)

        async def missing(tip: Tip) -> Addition | None:
            known = tip.state.sources.get(event.name)
            return None if is_done(known) else Addition([Draft(body, change)])

        return await self._receipt(await self._log.append(missing), event.name, 0)

    async def _receipt(self, tip: Tip, origin: str, seen: int) -> Receipt:
        proof = await self._reader.consistency(tip, seen)
        return Receipt(next=tip.state.sources[origin].size, key=tip.state.key, proof=proof)


def _entry(line: str, origin: str) -> SignedEntry:
    try:
        entry = read_entry(line)
    except ValueError as error:
        raise Refusal(Code.INVALID, f"One of the lines is not an entry: {error}.") from None
    if entry.log != origin:
        raise Refusal(Code.FORBIDDEN, f"This machine may send only the entries of {origin}.")
    return entry


def _fresh(tip: Tip, origin: str, sent: list[SignedEntry]) -> list[SignedEntry]:
    expected = tip.state.source(origin).size
    return [] if sent and sent[0].index > expected else sequencing.accept(tip.state, sent)


def _event(entry: SignedEntry, machine: str) -> Event:
    """A guard speaks for its own machine and sessions, never for the workspace or an agent."""
    event = None
    with contextlib.suppress(ValidationError):
        event = Event.model_validate(entry.body)
    if event is None or event.kind in _NOT_FROM_GUARDS:
        text = f"Entry {entry.index} of this machine's log is no event that a guard may record."
        event = Event(kind="alert", action="unreadable", severity="critical", at=now(), text=text)
    event.machine, event.session = machine, _own_session(event.session, machine)
    if event.source in ("agent", "workspace"):
        event.source = "guard"
    if call := event.call:
        call.machine.name, call.session.id = machine, _own_session(call.session.id, machine)
        call.source = "hook" if call.source == "agent" else call.source
    event.about = ()  # Those would be indexes of its own log.
    return event


def _own_session(session: str, machine: str) -> str:
    prefix = f"{quote(machine, safe='')}:"
    return session and prefix + session.removeprefix(prefix)
