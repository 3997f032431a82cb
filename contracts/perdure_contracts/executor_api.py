"""What executors answer. A request about an agent goes to the owner of the agent's shard."""

from typing import Any, Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.endpoints import Endpoint, Nothing, Reply, Request
from perdure_contracts.entries import Fork, Schedule
from perdure_contracts.files import Node
from perdure_contracts.holdings import HeldCard, Holdings
from perdure_contracts.manifest import Card
from perdure_contracts.payloads import Blob, Failure, Payload, Result
from perdure_contracts.revisions import Revision
from perdure_contracts.traces import TRACEPARENT

PRESENCE = "executors.presence"
"""Executors publish a `Presence` here when they join, when they leave, and now and then."""
ROLL_CALL = "executors.roll-call"
"""An empty message here makes every executor publish its `Presence`."""
PROBE = "executor.{executor}.probe"
"""An empty request, answered for as long as the executor lives."""
LEAVING = b"leaving"
"""The answer to a probe, in place of an empty one, once the executor owns no shards."""


class Presence(Contract):
    executor: str
    leaving: bool = False
    """It owns no shards any more, and may still be finishing calls."""


class AgentRequest(Contract):
    agent: str
    """The full id, `app/Type/name`."""


class AwaitRequest(AgentRequest):
    key: str = Field(min_length=1, max_length=limits.KEY_CHARS)
    wait: float = Field(default=0, ge=0, le=limits.LONG_POLL_SECONDS)
    """Seconds to wait for the invocation to finish before answering that it has not."""


class InvokeRequest(AwaitRequest):
    method: str
    args: Payload
    caller: str
    detached: bool = False
    """The caller will not wait, which an ephemeral agent and a read-only method refuse."""
    traceparent: str | None = Field(default=None, pattern=TRACEPARENT)
    at: Instant | None = Field(default=None, ge=0, lt=limits.LAST_INSTANT)
    """Not before this time."""
    cron: str | None = None
    """Again and again. `key` is then the schedule's id."""
    zone: str | None = None
    awaited: bool | None = None
    card: HeldCard | None = None
    """From a calling agent: a card that it has derived."""


class Progress(Contract):
    """An invocation is accepted."""

    finished: Result | None = None
    index: int | None = None
    """Of its `invoke` or `schedule` entry. Nothing, if it is not logged."""
    executor: str | None = None
    """Where an unfinished ephemeral invocation is. It stays there even if its shard moves."""


class ControlRequest(AgentRequest):
    by: str
    """The name of the token that asks."""


class CancelRequest(ControlRequest):
    key: str | None = None
    """Of an invocation or a schedule. Nothing means the invocation that is running."""
    error: Failure | None = None


class BranchRequest(ControlRequest):
    """With neither `to` nor `invocations`, a revert undoes one invocation, and a fork none."""

    key: str = Field(min_length=1, max_length=limits.KEY_CHARS)
    """A request that is sent again with the same key has no further effect."""
    to: int | None = Field(default=None, ge=0)
    """The index of the first entry to leave out."""
    invocations: int | None = Field(default=None, ge=1)
    """How many of the last invocations that began to leave out."""


class ForkRequest(BranchRequest):
    name: str
    """Of the new agent, which has the same app and type."""


class AdoptRequest(AgentRequest):
    fork: Fork


class Branched(Contract):
    agent: str
    to: int


class UpdateRequest(ControlRequest):
    revision: str | None = None
    """Nothing means the app's current one."""
    how: Literal["replay", "snapshot"] = "replay"
    dry_run: bool = False


class Updated(Contract):
    """An update that cannot be made is refused as a conflict, and changes nothing."""

    previous: str
    revision: str
    changed_results: int = 0
    """How many past invocations would return something else under the new code."""


class PromiseRequest(AgentRequest):
    name: str = Field(min_length=1, max_length=limits.KEY_CHARS)


class CompleteRequest(PromiseRequest, ControlRequest):
    value: Payload
    born: int | None = None
    """From a webhook: see `webhooks.Webhook`."""


class PromiseUrl(Contract):
    url: str


class GrantRequest(ControlRequest):
    id: str = Field(pattern=r"^[0-9a-z-]{1,40}$")
    card: Card


class RevokeRequest(ControlRequest):
    id: str


class Inspection(Contract):
    """What an agent holds and waits for now."""

    revision: str
    initial_cards: tuple[Card, ...]
    holdings: Holdings
    schedules: list[Schedule]
    promises: list[str]
    """The names of those that it awaits."""
    holds: list[str]
    """The ids of those that its calls wait on."""


class Exported(Contract):
    """All that is needed to replay an agent elsewhere."""

    revision: Revision
    history: Blob
    """The entries that count, as a JSON list. It begins with a create or a snapshot."""


class Waits(Contract):
    """The calls to other agents that keep an invocation from finishing."""

    calls: list[tuple[str, str, Instant]]
    """Each one's callee, key and starting time."""


class FileRequest(AgentRequest):
    path: str


class Listing(Contract):
    nodes: list[Node]


class FileContent(Contract):
    content: Payload
    """The file's bytes in base64."""


class DeployRequest(Contract):
    bundle: Blob
    activate: bool = True
    """If not, the revision is stored, and new agents do not begin on it."""
    by: str = ""


def _of_agent(
    name: str, request: type[Request], reply: type[Reply], summary: str
) -> Endpoint[Request, Reply]:
    endpoint = Endpoint(f"executor.{{executor}}.{name}", request, reply, summary)
    ENDPOINTS.append(endpoint)
    return endpoint


DEPLOY = Endpoint(
    "executors.deploy", DeployRequest, Revision, "Check a bundle and store it as a revision."
)
ENDPOINTS: list[Endpoint[Any, Any]] = [DEPLOY]

# Each of these may safely be sent twice.
INVOKE = _of_agent(
    "invoke", InvokeRequest, Progress, "Accept an invocation, or join it by its key."
)
AWAIT = _of_agent("await", AwaitRequest, Progress, "Wait for an accepted invocation.")
CANCEL = _of_agent("cancel", CancelRequest, Nothing, "Cancel an invocation or a schedule.")
COMPLETE = _of_agent("complete", CompleteRequest, Nothing, "Complete a promise.")
PROMISE_URL = _of_agent("promise-url", PromiseRequest, PromiseUrl, "Sign a promise's webhook.")
LIST_FILES = _of_agent("list-files", FileRequest, Listing, "List an agent's files under a path.")
READ_FILE = _of_agent("read-file", FileRequest, FileContent, "Read one of an agent's files.")
INSPECT = _of_agent("inspect", AgentRequest, Inspection, "Show what an agent holds and waits for.")
EXPORT = _of_agent("export", AgentRequest, Exported, "Gather a history, to replay it elsewhere.")
INTERRUPT = _of_agent("interrupt", ControlRequest, Nothing, "Stop an agent until it is resumed.")
RESUME = _of_agent("resume", ControlRequest, Nothing, "Let an agent that has stopped go on.")
UPDATE = _of_agent("update", UpdateRequest, Updated, "Move an agent to another revision.")
REVERT = _of_agent("revert", BranchRequest, Branched, "Undo the end of an agent's history.")
FORK = _of_agent("fork", ForkRequest, Branched, "Copy an agent under a new name.")
DELETE = _of_agent("delete", ControlRequest, Nothing, "Delete an agent.")
GRANT = _of_agent("grant", GrantRequest, Nothing, "Give an agent a card.")
REVOKE = _of_agent("revoke", RevokeRequest, Nothing, "Revoke a card, and all derived from it.")

# These go from one executor to another.
ADOPT = _of_agent("adopt", AdoptRequest, Nothing, "Begin an agent's log with a fork.")
HANDOVER = _of_agent(
    "handover", AgentRequest, Nothing, "Wait until an earlier owner has let go of an agent."
)
NUDGE = _of_agent("nudge", AgentRequest, Nothing, "Say that a call to another agent has finished.")
WAITS = _of_agent("waits", AwaitRequest, Waits, "List the calls that an invocation waits for.")
