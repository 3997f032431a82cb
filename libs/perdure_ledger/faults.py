"""What a verifier reports: the first thing wrong with a log, as exactly as it can be known."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from perdure_contracts.ledger import SignedEntry
from perdure_ledger.entries import has_its_body, is_signed_by, outline_of
from perdure_ledger.state import Chain


class Kind(StrEnum):
    CHANGED = "changed"
    REMOVED = "removed"
    INSERTED = "inserted"
    REORDERED = "reordered"
    CUT_OFF = "cut-off"
    REWRITTEN = "rewritten"
    FORGED = "forged"
    WRONG_KEY = "wrong-key"
    BAD_CHECKPOINT = "bad-checkpoint"
    NOT_AN_EXPORT = "not-an-export"


class Fault(NamedTuple):
    kind: Kind
    first: int
    last: int
    """The first entry at fault has an index from `first` to `last`. Most often they are equal."""
    detail: str
    line: int | None = None
    """Where in the file it showed, from 1."""


class Found(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.detail)
        self.fault = fault


def entries_named(first: int, last: int) -> str:
    return f"entry {first}" if first == last else f"entries {first} to {last}"


def diagnose(
    own: Chain, entry: SignedEntry | None, reason: str, later: Iterator[SignedEntry | None]
) -> Fault:
    """What became of the entry that belongs where `entry` stands. None is an unreadable line."""
    index = own.size

    def fault(kind: Kind, detail: str) -> Fault:
        return Fault(kind, index, index, detail)

    def is_missing_entry(other: SignedEntry | None) -> bool:
        return other is not None and (other.index, other.prev) == (index, own.prev)

    following = next(later, None)
    signed = entry is not None and _is_vouched_for(entry, own)
    if entry and entry.index > index and (signed or not entry.sig):
        if is_missing_entry(following) or any(map(is_missing_entry, later)):
            return fault(Kind.REORDERED, f"Entry {index} was moved: {entry.index} is in its place.")
        if signed or following is None or following.index > entry.index:
            gap = entries_named(index, entry.index - 1)
            return fault(Kind.REMOVED, f"Entry {index} was removed: the record lacks {gap}.")
    if is_missing_entry(following) or (entry and signed and entry.index < index):
        return fault(Kind.INSERTED, f"A line was inserted before entry {index}.")
    if not (entry and signed and has_its_body(entry)):
        return fault(Kind.CHANGED, f"Entry {index} was changed: {reason}.")
    if index and entry.prev != own.prev:
        detail = f"Entry {index} was signed after other entries than these: one was rewritten."
        return Fault(Kind.REWRITTEN, 0, index - 1, detail)
    return fault(Kind.FORGED, f"Entry {index} is signed by the record's key, but {reason}.")


def _is_vouched_for(entry: SignedEntry, own: Chain) -> bool:
    if entry.sig:
        return is_signed_by(entry, own.key)
    return (outline_of(entry).promise(), entry.prev) == (own.promised, own.prev)
