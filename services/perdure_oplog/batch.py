"""The rows that some frames add to the index, or change in it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pydantic import TypeAdapter

from perdure_contracts import limits
from perdure_contracts.entries import Entry
from perdure_contracts.frames import Head, encode_entry
from perdure_contracts.payloads import storable
from perdure_oplog.words import words_of

Place = tuple[str, int]
"""An agent, and an index in its log."""

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)


@dataclass
class AgentRow:
    agent: str
    sequence: int = 0
    hash: str = ""
    length: int = 0
    first: int = 0
    """The index after the last tombstone."""
    deleted: bool = False
    revisions: list[bytes] = field(default_factory=list)
    revised_at: list[int] = field(default_factory=list)
    """The index at which each of `revisions` came into force."""
    executor: bytes = b""
    created_at: int = 0
    updated_at: int = 0
    invocations: int = 0
    unfinished: list[int] = field(default_factory=list)
    running: int | None = None
    parked: bytes | None = None
    interrupted: bool = False
    warning: bytes | None = None
    damage: bytes | None = None

    @property
    def head(self) -> Head:
        return Head(self.sequence, self.hash, self.length)

    def copy(self) -> "AgentRow":
        return replace(
            self,
            revisions=[*self.revisions],
            revised_at=[*self.revised_at],
            unfinished=[*self.unfinished],
        )


class InvocationRow(NamedTuple):
    agent: str
    place: int
    key: bytes
    method: bytes
    caller: bytes
    accepted_at: int


class Progress(NamedTuple):
    status: str
    finished_at: int | None = None
    began: int | None = None
    ended: int | None = None


class EntryRow(NamedTuple):
    agent: str
    place: int
    at: int
    kind: str
    start: int | None
    """The call that it is about, whose Start may lie in an earlier batch."""
    running: int | None
    tool: bytes | None
    outcome: str | None
    words: bytes
    body: bytes


class SpanRow(NamedTuple):
    """An invocation or a call that has ended, by the indexes of its first and last entries."""

    agent: str
    opened: int
    closed: int


@dataclass
class Batch:
    agents: dict[str, AgentRow]
    traced_after: int | None = None
    """The stream sequence after which frames yield spans, if any do."""
    frames: int = 0
    size: int = 0
    invocations: list[InvocationRow] = field(default_factory=list)
    progress: dict[Place, Progress] = field(default_factory=dict)
    entries: dict[Place, EntryRow] = field(default_factory=dict)
    chores: dict[str, int] = field(default_factory=dict)
    """By agent: the index of its newest snapshot or tombstone."""
    spans: list[SpanRow] = field(default_factory=list)

    def close_span(self, agent: AgentRow, opened: int, last: Entry) -> None:
        if self.traced_after is not None and agent.sequence > self.traced_after:
            self.spans.append(SpanRow(agent.agent, opened, last.index))

    def add_entry(self, agent: AgentRow, entry: Entry) -> None:
        fields = vars(entry)
        start, tool = fields.get("start"), fields.get("tool")
        row = self.entries[agent.agent, entry.index] = EntryRow(
            agent.agent,
            entry.index,
            bigint(entry.at),
            entry.kind,
            start if start is not None and 0 <= start < entry.index else None,
            agent.running,
            None if tool is None else tool_bytes(tool),
            fields.get("outcome"),
            words_of(entry),
            encode_entry(entry),
        )
        self.size += len(row.body)


def entry_in(body: bytes) -> Entry:
    """From the `body` of an `EntryRow`."""
    return _ENTRY.validate_json(body)


def bigint(number: int) -> int:
    """The nearest number that a column can hold. A row that is refused would stop the index."""
    return max(0, min(number, 2**63 - 1))


def reason_bytes(reason: str) -> bytes:
    return storable(reason, limits.ERROR_CHARS).encode()


def tool_bytes(tool: str) -> bytes:
    """Cut to fit a B-tree's key, since an agent may ask for a tool of any name."""
    return storable(tool, limits.INDEXED_TOOL_CHARS).encode()
