"""The HTTP API's paths, headers and bodies, as the gateway and its clients agree on them."""

import contextlib
import json
import uuid
from datetime import datetime, timedelta
from typing import Annotated
from urllib.parse import quote

from pydantic import ConfigDict, JsonValue, PlainSerializer, WithJsonSchema

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.holdings import HeldCard, Loan
from perdure_contracts.names import AgentId, is_printable
from perdure_contracts.oplog_api import AgentSummary, InvocationSummary, Milestone
from perdure_contracts.payloads import Blob, Failure, Outcome
from perdure_contracts.problems import Code, Problem, Refusal
from perdure_contracts.revisions import AgentType
from perdure_contracts.tokens import Caller

AGENT_PATH = "/v1/apps/{app}/agents/{type}/{name}"
BLOB_PATH = "/v1/blobs/{sha256}/{size}"
KEY_HEADER = "Idempotency-Key"
LAST_EVENT_HEADER = "Last-Event-ID"
PROBLEM_MEDIA_TYPE = "application/problem+json"
EVENTS_MEDIA_TYPE = "text/event-stream"

_EPOCH = datetime(1970, 1, 1)
_LAST_INSTANT = (datetime.max - _EPOCH) // timedelta(microseconds=1)


def agent_path(agent: AgentId) -> str:
    return AGENT_PATH.format(app=agent.app, type=quote(agent.type), name=quote(agent.name, safe=""))


def new_key() -> str:
    return str(uuid.uuid4())


def checked_key(key: str) -> str:
    if not (0 < len(key) <= limits.KEY_CHARS and is_printable(key)):
        raise Refusal(
            Code.INVALID,
            f"An idempotency key is 1 to {limits.KEY_CHARS} characters of printable text. "
            "Use another, or leave it out to have one made.",
        )
    return key


def encode_key(key: str) -> str:
    """A key as a header's value: itself if any HTTP library can carry it, or else a JSON string."""
    plain = key.isascii() and key == key.strip() and not key.startswith('"')
    return key if plain else json.dumps(key)


def decode_key(value: bytes) -> str:
    """The key in a header: a JSON string's content, or else the UTF-8 text as it stands."""
    try:
        key = value.decode()
    except UnicodeDecodeError:
        raise Refusal(
            Code.MALFORMED,
            f"The {KEY_HEADER} header is not UTF-8. Send it as UTF-8, or as a JSON string with "
            "\\u escapes.",
        ) from None
    if key.startswith('"'):
        with contextlib.suppress(ValueError):
            key = json.loads(key)
    return checked_key(key)


def wrap_result(result: bytes) -> bytes:
    """The body of a `Returned`. The value is spliced in as text, so nothing can alter it."""
    return b'{"result":%s}' % result


def unwrap_result(body: str) -> str:
    return body[body.index(":") + 1 : body.rindex("}")]


def rfc3339(instant: Instant) -> str:
    # An agent may sleep for longer than the calendar goes on.
    moment = _EPOCH + timedelta(microseconds=min(instant, _LAST_INSTANT))
    return f"{moment.isoformat(timespec='microseconds')}Z"


Timestamp = Annotated[
    Instant, PlainSerializer(rfc3339), WithJsonSchema({"type": "string", "format": "date-time"})
]


class ProblemDocument(Problem):
    """An error, as RFC 9457 describes. `outcome` and `error` come with `invocation-failed`."""

    type: str
    title: str
    status: int
    outcome: Outcome | None = None
    error: Failure | None = None


class Returned(Contract):
    """What the method returned."""

    result: JsonValue


class Accepted(Contract):
    """The invocation is in the log, and will finish whether or not anyone asks again."""

    agent: str
    key: str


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
