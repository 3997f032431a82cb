"""Verifying an export in one pass, in memory that does not grow with its length."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from perdure_contracts import limits
from perdure_contracts.ledger import Revoke, SavedCheck, SignedEntry, Start
from perdure_ledger import entries
from perdure_ledger.checkpoints import Checkpoint, read_checkpoint
from perdure_ledger.exports import header_line, read_header
from perdure_ledger.faults import Fault, Found, Kind, diagnose, entries_named
from perdure_ledger.state import LogState, Unfit
from perdure_ledger.vouching import Window


class Report(NamedTuple):
    fault: Fault | None
    checkpoint: Checkpoint | None = None
    """Without a fault: what was verified. Keep its note, to check later exports against."""
    key: str | None = None
    """The key in force at the end."""
    from_sources: int = 0
    edited: int = 0
    """How many of the sources' entries have a body that only the record's key vouches for."""


def verify(lines: Iterable[str | bytes], key: str, earlier: Sequence[Checkpoint] = ()) -> Report:
    """Check an export against `key`, which may be any key that the log has had as its own."""
    try:
        return _Verification(lines, key, earlier).run()
    except Found as found:
        return Report(found.fault)


def verify_part(check: SavedCheck, lines: Sequence[str]) -> Report | SavedCheck:
    """Take the next few entries. Returns where to go on from, until there is something to report.

    With no lines, the entries have ended.
    """
    earlier = [*map(read_checkpoint, check.earlier)]
    export = itertools.chain([header_line(check.checkpoint).decode()], lines)
    try:
        verification = _Verification(export, check.key, earlier)
        verification.resume(check)
        size = (check.log.own.size if check.log else 0) + len(lines)
        if lines and size < read_checkpoint(check.checkpoint).size:
            return verification.pause(check)
        return verification.run()
    except Found as found:
        return Report(found.fault)


class _Verification:
    def __init__(
        self, lines: Iterable[str | bytes], key: str, earlier: Sequence[Checkpoint]
    ) -> None:
        self._line = 0
        self._lines = self._filled(lines)
        self._own = _checkpoint_in(next(self._lines, ""))
        self._due = sorted([*earlier, self._own], key=lambda due: due.size, reverse=True)
        self._matched = 0
        self._pinned, self._reached_pinned = key, False
        self._state = LogState(self._own.origin, key)
        self._window = Window(self._own.origin)
        self._from_sources = self._edited = 0

    def run(self) -> Report:
        self._take_all(to_the_end=True)
        if not self._reached_pinned:
            detail = f"The key {self._pinned} never signed for this record, {self._own.origin}."
            raise Found(Fault(Kind.WRONG_KEY, 0, 0, detail))
        return Report(None, self._own, self._state.key, self._from_sources, self._edited)

    def resume(self, check: SavedCheck) -> None:
        if check.log:
            self._state, self._window = LogState.resume(check.log), Window(check.log.origin)
            self._line += self._state.size
            self._due = [due for due in self._due if due.size > self._state.size]
            self._window.unsigned = dict(check.unsigned)
            self._matched, self._reached_pinned = check.matched, check.reached_key
            self._from_sources, self._edited = check.from_sources, check.edited

    def pause(self, check: SavedCheck) -> SavedCheck:
        self._take_all()
        return SavedCheck(
            checkpoint=check.checkpoint,
            key=check.key,
            earlier=check.earlier,
            log=self._state.saved(),
            matched=self._matched,
            reached_key=self._reached_pinned,
            unsigned=self._window.unsigned,
            from_sources=self._from_sources,
            edited=self._edited,
        )

    def _take_all(self, *, to_the_end: bool = False) -> None:
        try:
            for text in self._lines:
                self._take(text)
            self._window.settle()
            if to_the_end:
                self._finish()
        except Found as found:
            raise Found(self._with_doubt(found.fault)) from None

    def _filled(self, lines: Iterable[str | bytes]) -> Iterator[str]:
        for line in lines:
            self._line += 1
            text = line if isinstance(line, str) else line.decode(errors="surrogateescape")
            if len(text) > limits.RECORD_LINE_CHARS or text.strip():
                yield text

    def _take(self, text: str) -> None:
        index = self._state.size
        if index == self._own.size:
            detail = f"A line was inserted after the last entry, {index - 1}."
            raise Found(Fault(Kind.INSERTED, index, index, detail, self._line))
        entry = None
        try:
            entry = _entry_in(text)
            self._admit(entry)
        except ValueError as error:
            raise Found(self._explain(entry, f"its line is no entry ({error})")) from None
        except Unfit as unfit:
            raise Found(self._explain(entry, unfit.reason)) from None
        changes_keys = entry.keys or (entry.source and entry.source.keys)
        if changes_keys or not index % limits.VERIFY_WINDOW_ENTRIES:
            self._window.settle()
        if isinstance(entry.keys, Revoke):
            self._demand_signed([entry.keys.log])
            self._demand_whole([entry.keys.log], index)
        while self._due and self._due[-1].size <= index + 1:
            self._compare(self._due.pop())

    def _admit(self, entry: SignedEntry) -> None:
        if not self._state.size and isinstance(entry.keys, Start):
            self._state, self._window = LogState.before(entry), Window(entry.log)
        state, source = self._state, entry.source
        if not entries.has_its_body(entry):
            raise Unfit("its body is not the one that was signed")
        key = state.key
        source_key = state.source(source.log).key if source else ""
        state.admit(entry)
        self._window.add(entry, key, entry.index, self._line)
        if source:
            self._window.add(source, source_key, entry.index, self._line)
            self._from_sources += 1
            self._edited += source.digest != entry.digest
        if entry.keys and self._pinned in (key, state.key):
            # It will have signed the next rotation or the checkpoint, or a fault will be found.
            self._reached_pinned = True

    def _explain(self, entry: SignedEntry | None, reason: str) -> Fault:
        self._window.settle()
        line, later = self._line, map(_entry_if_any, self._lines)
        return diagnose(self._state.own, entry, reason, later)._replace(line=line)

    def _compare(self, checkpoint: Checkpoint) -> None:
        self._window.settle()
        state, size = self._state, self._state.size
        own = checkpoint is self._own
        which = "The export's checkpoint" if own else f"The checkpoint of {checkpoint.size} entries"
        if own:
            self._demand_signed(list(self._window.unsigned))
        if checkpoint.origin != state.origin:
            detail = f"{which} is of another record, {checkpoint.origin}."
            raise Found(Fault(Kind.BAD_CHECKPOINT, 0, size - 1, detail))
        signed = checkpoint.is_signed_by(state.key)
        if (checkpoint.size, checkpoint.root) != (size, state.frontier.root()) and (
            signed or not own
        ):
            # A rewrite may have changed which key was in force, so any mismatch counts.
            first = min(self._matched, size - 1)
            proof = "" if signed else " But the key in force there did not sign that checkpoint."
            detail = f"{which} covers other entries than these: the record was rewritten in "
            detail += f"{entries_named(first, size - 1)}.{proof}"
            raise Found(Fault(Kind.REWRITTEN, first, size - 1, detail))
        if not signed:
            detail = f"{which} is not signed by the key in force, so the end may be cut off."
            raise Found(Fault(Kind.BAD_CHECKPOINT, size, size, detail))
        self._matched = size

    def _demand_signed(self, origins: Iterable[str]) -> None:
        waiting = self._window.unsigned
        if late := [(waiting[origin], origin) for origin in origins if origin in waiting]:
            first, origin = min(late)
            detail = f"From entry {first} on, no signature of {origin} covers its entries."
            raise Found(Fault(Kind.FORGED, first, self._state.size - 1, detail))

    def _demand_whole(self, origins: Iterable[str], index: int) -> None:
        """A run is stored whole, so a promise that was not kept shows that entries are gone."""
        for origin in origins:
            chain = self._state.sources.get(origin, self._state.own)
            if chain.promised:
                detail = f"The end of {origin} is cut off: its entry {chain.size - 1} promises "
                detail += "another, which the record lacks."
                raise Found(Fault(Kind.CUT_OFF, index, index, detail))

    def _finish(self) -> None:
        if self._due:
            size, longest = self._state.size, self._due[0]
            whose = "its own checkpoint" if longest is self._own else "a checkpoint that you gave"
            detail = (
                f"The end is cut off: the record lacks {entries_named(size, longest.size - 1)}, "
                f"which {whose} covers."
            )
            if longest is not self._own:
                detail += " If that is newer than the export, ask for a new export."
            if longest.origin != self._own.origin:
                detail = f"The earlier checkpoint is of another record, {longest.origin}."
                raise Found(Fault(Kind.BAD_CHECKPOINT, 0, 0, detail))
            raise Found(Fault(Kind.CUT_OFF, size, size, detail))
        self._demand_whole([self._state.origin, *self._state.sources], self._state.size)

    def _with_doubt(self, fault: Fault) -> Fault:
        if self._reached_pinned or not fault.first:
            return fault
        doubt = f"The key {self._pinned} signed nothing before it, so the fault may start earlier."
        return fault._replace(detail=f"{fault.detail} {doubt}")


def _checkpoint_in(header: str) -> Checkpoint:
    try:
        return read_header(header)
    except ValueError as error:
        detail = f"This cannot be read as an export: {error}."
        raise Found(Fault(Kind.NOT_AN_EXPORT, 0, 0, detail, 1)) from None


def _entry_in(text: str) -> SignedEntry:
    if len(text) > limits.RECORD_LINE_CHARS:
        raise ValueError(f"it is longer than {limits.RECORD_LINE_CHARS:,} characters")
    return entries.read_entry(text)


def _entry_if_any(text: str) -> SignedEntry | None:
    try:
        return _entry_in(text)
    except ValueError:
        return None
