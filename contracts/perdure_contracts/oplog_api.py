"""What the oplog service answers. History is read from the streams, all else from its index."""

from typing import Annotated, Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.endpoints import Endpoint
from perdure_contracts.entries import Entry
from perdure_contracts.executor_api import AgentRequest
from perdure_contracts.payloads import Outcome

APPENDED = "appended."
"""Before a log's subject: where its stream announces each stored frame, headers only."""

AgentStatus = Literal["idle", "running", "interrupted", "parked", "diverged", "corrupt"]
Index = Annotated[int, Field(ge=0, le=limits.LAST_INDEX)]


class PageRequest(Contract):
    cursor: str = ""
    """From the page before."""
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class HistoryRequest(AgentRequest, PageRequest):
    since: int = Field(default=0, ge=0)
    """Without a cursor: leave out the entries before this index."""
    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)
    """Seconds to wait for an entry, if there is none after the cursor."""


class HistoryPage(Contract):
    """Whole frames, so it may hold somewhat more entries than were asked for."""

    entries: list[Entry]
    cursor: str
    more: bool
    """Whether the log already goes on. Even if not, the cursor serves to follow it."""


class ChainReport(Contract):
    ok: bool
    frames: int
    entries: int
    """How many were whole, from the start."""
    reason: str | None = None


class AgentQuery(PageRequest):
    app: str | None = None
    type: str | None = None
    status: AgentStatus | None = None
    name: str | None = None
    """Text that the name holds."""


class AgentSummary(Contract):
    agent: str
    status: AgentStatus
    reason: str | None = None
    """Why it is interrupted, parked, diverged or corrupt."""
    revision: str
    executor: str
    """The one that last claimed it."""
    created_at: Instant
    updated_at: Instant
    entries: int
    invocations: int
    unfinished: int


class AgentPage(Contract):
    agents: list[AgentSummary]
    cursor: str | None
    """For the next page, if there is one."""


class InvocationSummary(Contract):
    index: int
    key: str
    method: str
    caller: str
    status: Literal["queued", "running"] | Outcome
    accepted_at: Instant
    finished_at: Instant | None = None
    began: int | None = None
    ended: int | None = None
    """The indexes of the entries at which it did so."""


class AgentDetail(AgentSummary):
    recent: list[InvocationSummary]
    """The newest invocations, newest first."""
    warning: str | None = None
    """Why a snapshot that was due could not be taken, until one is."""


class InvocationWindow(Contract):
    before: Index | None = None
    """Only those with a lower index."""
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class InvocationQuery(AgentRequest, InvocationWindow):
    pass


class Milestone(Contract):
    """An entry that tells of the agent as a whole, such as a snapshot, without its content."""

    index: int
    at: Instant
    kind: str
    executor: str | None = None
    """For a `claim`: where the agent moved to."""


class InvocationPage(Contract):
    """Newest first."""

    invocations: list[InvocationSummary]
    milestones: list[Milestone]
    before: int | None
    """For the next page, if there is one."""


class TimelineWindow(Contract):
    since: Index = 0
    """The first rows from this index on."""
    before: Index | None = None
    """Instead, the last rows before this index."""


class TimelineQuery(AgentRequest, TimelineWindow):
    invocation: Index


class Timeline(Contract):
    invocation: InvocationSummary
    began_at: Instant | None = None
    executor: str | None = None
    """The one that had the agent when the page begins."""
    entries: list[Entry] = Field(default_factory=list)
    """Its rows, which are Starts and entries about no call, and all that became of those calls."""
    before: int | None = None
    since: int | None = None
    """For the page before and the page after, where there is one."""


class EntryQuery(PageRequest):
    agent: str | None = None
    call: Index | None = None
    """With `agent`: the entry with this index, and if it is a Start, those about its call."""
    app: str | None = None
    kind: str | None = None
    tool: str | None = None
    outcome: Outcome | None = None
    text: str | None = None
    """Text that the entry holds, in any letter case. Values kept as blobs are not searched."""


class Hit(Contract):
    agent: str
    entry: Entry


class HitPage(Contract):
    hits: list[Hit]
    cursor: str | None


HISTORY = Endpoint("history.read", HistoryRequest, HistoryPage, "Read or follow an agent's log.")
CHECK_CHAIN = Endpoint("history.check", AgentRequest, ChainReport, "Check an agent's hash chain.")
SEARCH = Endpoint("history.search", EntryQuery, HitPage, "Search all logs, newest first.")
LIST_AGENTS = Endpoint("history.agents", AgentQuery, AgentPage, "List agents, by id.")
SHOW_AGENT = Endpoint("history.agent", AgentRequest, AgentDetail, "Describe one agent.")
LIST_INVOCATIONS = Endpoint(
    "history.invocations", InvocationQuery, InvocationPage, "List an agent's invocations."
)
SHOW_TIMELINE = Endpoint("history.timeline", TimelineQuery, Timeline, "List an invocation's calls.")

ENDPOINTS = (HISTORY, CHECK_CHAIN, SEARCH, LIST_AGENTS, SHOW_AGENT, LIST_INVOCATIONS, SHOW_TIMELINE)
