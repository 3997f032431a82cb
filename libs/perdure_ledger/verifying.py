"""Verifying an export in one pass, in memory that does not grow with its length."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from perdure_contracts import limits
from perdure_contracts.ledger import Revoke, SignedEntry, Start
from perdure_ledger import entries
from perdure_ledger.checkpoints import Checkpoint
from perdure_ledger.exports import read_header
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
        try:
            for text in self._lines:
                self._take(text)
            self._finish()
        except Found as found:
            raise Found(self._with_doubt(found.fault)) from None
        if not self._reached_pinned:
            detail = f"The key {self._pinned} never signed for this record, {self._own.origin}."
            raise Found(Fault(Kind.WRONG_KEY, 0, 0, detail))
        return Report(None, self._own, self._state.key, self._from_sources, self._edited)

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
        line, state = self._line, self._state
        later = map(_entry_if_any, self._lines)
        fault = diagnose(state.own, entry, reason, later)._replace(line=line)
        first = self._window.unsigned.get(state.origin, fault.first)
        if first < fault.first:
            doubted = entries_named(first, fault.first - 1)
            detail = f"{fault.detail} That leaves {doubted} with no signature too."
            return fault._replace(first=first, detail=detail)
        return fault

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
            kind = Kind.CHANGED if origin == self._state.origin else Kind.FORGED
            detail = f"From entry {first} on, no signature of {origin} covers its entries."
            raise Found(Fault(kind, first, self._state.size - 1, detail))

    def _finish(self) -> None:
        self._window.settle()
        if self._due:
            size, longest = self._state.size, self._due[0]
            whose = "its own" if longest is self._own else "an earlier"
            detail = (
                f"The end is cut off: the record lacks {entries_named(size, longest.size - 1)}, "
                f"which {whose} checkpoint covers."
            )
            if longest.origin != self._own.origin:
                detail = f"The earlier checkpoint is of another record, {longest.origin}."
                raise Found(Fault(Kind.BAD_CHECKPOINT, 0, 0, detail))
            first = self._window.unsigned.get(self._state.origin, size)
            raise Found(Fault(Kind.CUT_OFF, first, size, detail))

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
