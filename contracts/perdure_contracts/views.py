"""Apps, agents, logs and tokens, as the HTTP API shows them."""

from pydantic import ConfigDict

from perdure_contracts.base import Contract
from perdure_contracts.holdings import HeldCard, Loan
from perdure_contracts.http import Timestamp
from perdure_contracts.oplog_api import AgentSummary, InvocationSummary, Milestone
from perdure_contracts.payloads import Blob
from perdure_contracts.revisions import AgentType
from perdure_contracts.tokens import Caller


class AppView(Contract):
    """A revision of an app. The manifest is left out, since its `env` may hold secrets."""

    app: str
    revision: str
    deployed_at: Timestamp
    agents: dict[str, AgentType]
    tools: list[str]
    packages: dict[str, str]
    """The versions of the third-party packages that it was deployed with."""


class AppList(Contract):
    apps: list[AppView]


class AgentView(AgentSummary):
    created_at: Timestamp
    updated_at: Timestamp


class AgentList(Contract):
    agents: list[AgentView]
    cursor: str | None


class InvocationView(InvocationSummary):
    accepted_at: Timestamp
    finished_at: Timestamp | None = None


class MilestoneView(Milestone):
    at: Timestamp


class InvocationList(Contract):
    invocations: list[InvocationView]
    milestones: list[MilestoneView]
    before: int | None
    """For the next page, if there is one."""


class AgentDetailView(AgentView):
    recent: list[InvocationView]
    warning: str | None = None
    """Why a snapshot that was due could not be taken."""


class ScheduleView(Contract):
    key: str
    method: str
    caller: str
    next: Timestamp
    cron: str | None = None
    zone: str | None = None


class InspectionView(Contract):
    """What an agent holds and waits for now."""

    revision: str
    cards: list[HeldCard]
    """Those in force. The manifest's have the id `initial`."""
    revoked: list[str]
    loans: list[Loan]
    """The cards that it has derived for others."""
    schedules: list[ScheduleView]
    promises: list[str]
    """The names of those that it awaits."""
    holds: list[str]
    """The ids of those that its calls wait on."""


class Granted(Contract):
    id: str


class BlobLink(Blob):
    href: str


class EntryView(Contract):
    """An entry of a log, with the further fields of its kind.

    Payloads such as `args`, `result` and `value` are JSON values. One that is kept as a blob is
    replaced by `args_blob` and so on, which holds `sha256`, `size` and `href`.
    """

    model_config = ConfigDict(extra="allow")

    index: int
    at: Timestamp
    kind: str


class EntryList(Contract):
    entries: list[EntryView]
    cursor: str
    more: bool


class TimelineView(Contract):
    invocation: InvocationView
    began_at: Timestamp | None
    executor: str | None
    """The one that had the agent when the page begins."""
    entries: list[EntryView]
    """Starts and entries about no call, and all that became of those calls. Long values are cut."""
    before: int | None
    since: int | None
    """For the page before and the page after, where there is one."""


class HitView(Contract):
    agent: str
    entry: EntryView


class HitList(Contract):
    hits: list[HitView]
    cursor: str | None


class TokenView(Caller):
    created_at: Timestamp


class IssuedToken(TokenView):
    """The only answer that holds the token itself."""

    token: str


class TokenList(Contract):
    tokens: list[TokenView]
