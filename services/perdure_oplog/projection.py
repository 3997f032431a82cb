"""What frames mean for the index. Frames go in and rows come out; there is no I/O here.

Every entry becomes a row of `entries`. Only a kind that also changes an agent or an invocation
needs a line in `_EFFECTS`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from perdure_bus.messages import Stored
from perdure_contracts import limits
from perdure_contracts.entries import Begin, Claim, Create, Entry, Finish, Invoke, Park, Resume
from perdure_contracts.frames import BrokenChain, Head, NewerFormat, encode_entry, follow
from perdure_contracts.payloads import storable
from perdure_oplog.words import words_of

Place = tuple[str, int]
"""An agent, and an index in its log."""

_TOOL_CHARS = 200


@dataclass
class AgentRow:
    agent: str
    hash: str = ""
    entries: int = 0
    revision: bytes = b""
    executor: bytes = b""
    created_at: int = 0
    updated_at: int = 0
    invocations: int = 0
    unfinished: int = 0
    parked: bytes | None = None
    damage: bytes | None = None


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


class EntryRow(NamedTuple):
    agent: str
    place: int
    at: int
    kind: str
    tool: bytes | None
    outcome: str | None
    words: bytes
    body: bytes


@dataclass
class Batch:
    """The rows that some frames add or change."""

    agents: dict[str, AgentRow]
    invocations: list[InvocationRow] = field(default_factory=list)
    progress: dict[Place, Progress] = field(default_factory=dict)
    entries: dict[Place, EntryRow] = field(default_factory=dict)
    starts: dict[Place, Place] = field(default_factory=dict)
    """For each entry about a call, that call's Start, which may lie in an earlier batch."""

    def add(self, name: str, frame: Stored) -> None:
        agent = self.agents.setdefault(name, AgentRow(name))
        if agent.damage is not None:
            return
        head = Head(hash=agent.hash, length=agent.entries)
        try:
            head, entries = follow(head, frame.sequence, frame.body, frame.stated_hash)
        except (BrokenChain, NewerFormat) as error:
            agent.damage = reason_bytes(str(error))
            return
        agent.hash, agent.entries = head.hash, head.length
        for entry in entries:
            agent.updated_at = bigint(entry.at)
            self._add_entry(name, entry)
            if effect := _EFFECTS.get(entry.kind):
                effect(self, agent, entry)

    def _add_entry(self, agent: str, entry: Entry) -> None:
        tool = getattr(entry, "tool", None)
        self.entries[agent, entry.index] = EntryRow(
            agent,
            entry.index,
            bigint(entry.at),
            entry.kind,
            None if tool is None else tool_bytes(tool),
            getattr(entry, "outcome", None),
            words_of(entry),
            encode_entry(entry),
        )
        start = getattr(entry, "start", None)
        if start is not None and 0 <= start < entry.index:
            self.starts[agent, entry.index] = agent, start


def bigint(number: int) -> int:
    """The nearest number that a column can hold. A row that is refused would stop the index."""
    return max(0, min(number, 2**63 - 1))


def reason_bytes(reason: str) -> bytes:
    return storable(reason, limits.ERROR_CHARS).encode()


def tool_bytes(tool: str) -> bytes:
    """Cut to fit a B-tree's key, since an agent may ask for a tool of any name."""
    return storable(tool, _TOOL_CHARS).encode()


def _create(_: Batch, agent: AgentRow, entry: Create) -> None:
    agent.revision, agent.created_at = entry.revision.encode(), bigint(entry.at)


def _claim(_: Batch, agent: AgentRow, entry: Claim) -> None:
    agent.executor = entry.executor.encode()


def _park(_: Batch, agent: AgentRow, entry: Park) -> None:
    agent.parked = reason_bytes(entry.reason)


def _resume(_: Batch, agent: AgentRow, entry: Resume) -> None:
    agent.parked = None


def _invoke(batch: Batch, agent: AgentRow, entry: Invoke) -> None:
    agent.invocations += 1
    agent.unfinished += 1
    texts = entry.key.encode(), entry.method.encode(), entry.caller.encode()
    batch.invocations.append(InvocationRow(agent.agent, entry.index, *texts, bigint(entry.at)))


def _begin(batch: Batch, agent: AgentRow, entry: Begin) -> None:
    if 0 <= entry.invocation < entry.index:
        batch.progress[agent.agent, entry.invocation] = Progress("running")


def _finish(batch: Batch, agent: AgentRow, entry: Finish) -> None:
    if 0 <= entry.invocation < entry.index:
        agent.unfinished -= 1
        batch.progress[agent.agent, entry.invocation] = Progress(entry.outcome, bigint(entry.at))


_EFFECTS: dict[str, Callable[[Batch, AgentRow, Any], None]] = {
    "create": _create,
    "claim": _claim,
    "park": _park,
    "resume": _resume,
    "invoke": _invoke,
    "begin": _begin,
    "finish": _finish,
}
