"""How the record is stored, and what its service answers."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.endpoints import Endpoint, Nothing
from perdure_contracts.http import Timestamp
from perdure_contracts.ledger import (
    ConsistencyProof,
    Enrol,
    Head,
    InclusionProof,
    Index,
    Origin,
    SavedChain,
    SavedLog,
)
from perdure_contracts.payloads import Outcome
from perdure_contracts.record import Event, Kind
from perdure_contracts.record import Origin as Source
from perdure_contracts.rules import Action

SUBJECTS = "record.>"
BATCH_SUBJECT = "record.batch"
NOTE_SUBJECT = "record.note.{note}"
"""For the batch that holds one `Note`, so that its id can be looked up."""
BATCH_VERSION = 1

PATH = "/v1/record"
LINES_MEDIA_TYPE = "application/jsonl"


class Position(NamedTuple):
    """How far a stream is in the record."""

    sequence: int = 0
    """Every message up to here is."""
    part: int = 0
    """So many entries of the next message are too."""


class BatchHead(Contract):
    """The first line of a message in `RECORD`. Each further line is an entry, after its hashes."""

    version: Literal[1] = 1
    first: int
    size: int
    """The record's, with this batch."""
    checkpoint: str
    positions: dict[str, Position]
    """By stream. They move in the same write that stores what was found there."""
    reader: str = ""
    """The replica that last moved them."""
    saved: SavedLog | None = None
    saved_at: int
    """The sequence of the newest message that has `saved`."""


# Writing


class Note(Contract):
    id: str = Field(min_length=1, max_length=limits.RECORD_NAME_CHARS)
    """A note with the id of an earlier one is not recorded again."""
    event: Event


class Noted(Contract):
    index: int
    is_new: bool


class Enrolment(Contract):
    machine: str = Field(min_length=1, max_length=limits.RECORD_NAME_CHARS)
    by: str
    enrol: Enrol


class Revocation(Contract):
    machine: str = Field(min_length=1, max_length=limits.RECORD_NAME_CHARS)
    by: str
    log: Origin
    note: str = Field(default="", max_length=limits.POLICY_NOTE_CHARS)


class Submission(Contract):
    """A run of a guard's entries. The gateway vouches for `machine` and `log`."""

    machine: str = Field(min_length=1, max_length=limits.RECORD_NAME_CHARS)
    log: Origin
    lines: list[str] = Field(default_factory=list, max_length=limits.RECORD_BATCH_ENTRIES)
    """The last must be signed. Those that the record has already are passed over."""
    seen: Index = 0
    """The size of the newest checkpoint that the guard holds, if it holds one."""


class Receipt(Contract):
    next: int
    """The index of the guard's first entry that the record lacks. It sends on from there."""
    key: str
    """The record's own, for a guard that holds no checkpoint yet."""
    proof: ConsistencyProof
    """From `seen`. The path is empty if that is 0, or more than the record holds."""


# Reading


class Filters(Contract):
    kind: Kind | None = None
    source: Source | None = None
    machine: str | None = None
    session: str | None = None
    agent: str | None = None
    """A durable or ephemeral agent's full id."""
    tool: str | None = None
    verdict: Action | None = None
    outcome: Outcome | None = None
    call_id: str | None = None
    hold: str | None = None
    about: int | None = Field(default=None, ge=0, lt=2**53)
    """The entries that correct this one, or give it as evidence."""
    text: str | None = Field(default=None, max_length=limits.RECORD_NAME_CHARS)
    """Text that the entry holds, in any letter case, from the start of a word."""

    before: int | None = Field(default=None, ge=0, lt=2**53)
    """Only entries with a lower index. It pages back."""
    after: int | None = Field(default=None, ge=-1, lt=2**53)
    """Only entries with a higher index, and the oldest first. It pages on, and follows."""
    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)
    """With `after`: seconds to wait for an entry, if there is none."""
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class Query(Filters):
    since: Instant | None = None
    until: Instant | None = None
    """Not included."""


class Found(Contract):
    index: int
    event: dict[str, Any]
    """An `Event`, as it is signed."""


class FoundList(Contract):
    entries: list[Found]
    more: bool
    """Whether to go on at once. A search that ran out of time may have few entries, or none."""
    reached: int
    """How far it looked. To go on, send it as `after` if that was sent, and else as `before`."""
    newest: int
    """The last index that could be searched, or -1. A first page is followed from it."""
    is_current: bool
    """False if the record had not caught up with all that happened before the request."""


class FoundView(Found):
    time: Timestamp
    """The event's `at`."""


class FoundListView(FoundList):
    entries: list[FoundView]  # type: ignore[assignment]


class EntryIndex(Contract):
    index: Index


class Since(Contract):
    size: Index
    """That of an earlier checkpoint."""


class Span(Contract):
    start: Index = 0
    stop: Index | None = None
    """Not included."""


class Lines(Contract):
    lines: list[str]
    """From `start` on, as they are exported. There may be fewer than were asked for."""


class Standing(Contract):
    """Where the record stands."""

    log: str
    size: int
    checkpoint: str
    key: str
    """As the service tells it. Check a checkpoint only against a key that you had before."""
    is_current: bool


class Keys(Contract):
    log: str
    key: str
    rotations: list[Head]
    sources: dict[str, SavedChain]
    """Guards' logs, by name."""


class Verification(Contract):
    """Begin with a key and a checkpoint that you kept, if you have them. Go on with `cursor`."""

    key: str | None = Field(default=None, max_length=limits.RECORD_NAME_CHARS)
    checkpoint: str | None = Field(default=None, max_length=limits.RECORD_FIELD_CHARS)
    cursor: str | None = None


class RecordFault(Contract):
    kind: str
    first: int
    last: int
    """The first entry at fault has an index from `first` to `last`."""
    detail: str


class Verified(Contract):
    log: str
    size: int
    checked: int
    cursor: str | None = None
    """There is none at the end."""
    verified: bool | None = None
    """Only at the end."""
    fault: RecordFault | None = None
    key: str
    """The one that was trusted."""
    is_pinned: bool
    """Whether the caller gave it. If not, it is the service's own."""
    checkpoint: str
    """What the entries were checked against. Keep it, to give to a later verification."""
    from_sources: int = 0
    edited: int = 0


class Correction(Contract):
    text: str = Field(min_length=1, max_length=limits.NOTE_CHARS)


NOTE = Endpoint("records.note", Note, Noted, "Record an alert, a flag or a correction, once.")
ENROL = Endpoint("records.enrol", Enrolment, Receipt, "Make a guard's log a source of the record.")
REVOKE = Endpoint("records.revoke", Revocation, Receipt, "Take no more entries under a key.")
SUBMIT = Endpoint("records.submit", Submission, Receipt, "Record a guard's entries, once each.")

SEARCH = Endpoint("records.search", Query, FoundList, "Search the record, or follow it.")
SHOW = Endpoint("records.show", EntryIndex, Found, "Show one entry.")
READ = Endpoint("records.read", Span, Lines, "Read entries as they are signed.")
CHECKPOINT = Endpoint("records.checkpoint", Nothing, Standing, "Give the newest checkpoint.")
PROVE = Endpoint("records.prove", EntryIndex, InclusionProof, "Prove that an entry is in it.")
EXTENDS = Endpoint("records.extends", Since, ConsistencyProof, "Prove that it has only grown.")
KEYS = Endpoint("records.keys", Nothing, Keys, "List its own key, and its sources' keys.")
VERIFY = Endpoint("records.verify", Verification, Verified, "Verify the next page of entries.")

ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (
    *(NOTE, ENROL, REVOKE, SUBMIT),
    *(SEARCH, SHOW, READ, CHECKPOINT, PROVE, EXTENDS, KEYS, VERIFY),
)
