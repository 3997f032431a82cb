"""What executors answer. A request about an agent goes to the owner of the agent's shard."""

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.endpoints import Endpoint, Nothing
from perdure_contracts.files import Node
from perdure_contracts.payloads import Blob, Payload, Result
from perdure_contracts.revisions import Revision

PRESENCE = "executors.presence"
"""Executors publish a `Presence` here when they join, when they leave, and now and then."""
ROLL_CALL = "executors.roll-call"
"""An empty message here makes every executor publish its `Presence`."""
PROBE = "executor.{executor}.probe"
"""An empty request, answered for as long as the executor lives."""


class Presence(Contract):
    executor: str
    leaving: bool = False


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


class Progress(Contract):
    """An invocation is in the log."""

    finished: Result | None = None


class FileRequest(AgentRequest):
    path: str


class Listing(Contract):
    nodes: list[Node]


class FileContent(Contract):
    content: Payload
    """The file's bytes in base64."""


class DeployRequest(Contract):
    bundle: Blob


INVOKE = Endpoint(
    "executor.{executor}.invoke",
    InvokeRequest,
    Progress,
    "Accept an invocation, or join the one that has this key.",
)
AWAIT = Endpoint(
    "executor.{executor}.await", AwaitRequest, Progress, "Wait for an accepted invocation."
)
LIST_FILES = Endpoint(
    "executor.{executor}.list-files", FileRequest, Listing, "List an agent's files under a path."
)
READ_FILE = Endpoint(
    "executor.{executor}.read-file", FileRequest, FileContent, "Read one of an agent's files."
)
RESUME = Endpoint(
    "executor.{executor}.resume", AgentRequest, Nothing, "Let an agent that has stopped try again."
)
DEPLOY = Endpoint(
    "executors.deploy", DeployRequest, Revision, "Check a bundle and make it its app's revision."
)

ENDPOINTS = (INVOKE, AWAIT, LIST_FILES, READ_FILE, RESUME, DEPLOY)
