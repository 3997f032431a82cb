"""An app as it is deployed: its bundle, its manifest and what its code turned out to define."""

from typing import Literal

from pydantic import Field, JsonValue

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.manifest import Manifest
from perdure_contracts.payloads import Blob


class Method(Contract):
    description: str = ""
    read_only: bool = False
    parameters: dict[str, JsonValue]
    """JSON Schema of the arguments, as one object."""
    returns: dict[str, JsonValue]


class SnapshotPolicy(Contract):
    """A snapshot is due when one of these has passed since the last."""

    invocations: int | None = Field(default=None, ge=1)
    entries: int | None = Field(default=None, ge=1)
    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)


class AgentType(Contract):
    description: str = ""
    ephemeral: bool = False
    snapshot: SnapshotPolicy | None = None
    methods: dict[str, Method]


class RetryPolicy(Contract):
    """What to do when a tool raises. Waits are in seconds."""

    attempts: int = Field(default=1, ge=1)
    first_wait: float = Field(default=1.0, ge=0)
    longest_wait: float = Field(default=60.0, ge=0)
    factor: float = Field(default=2.0, ge=1)


class ToolOptions(Contract):
    retry: RetryPolicy = Field(default_factory=RetryPolicy)
    timeout: float = Field(default=limits.TOOL_SECONDS, gt=0, allow_inf_nan=False)
    at_most_once: bool = False
    sandbox: bool = False
    """Whether it is one of `perdure.sandbox`'s, which the executor runs itself."""


class Definitions(Contract):
    """What a worker found when it imported the app's modules."""

    agents: dict[str, AgentType]
    tools: dict[str, ToolOptions]
    middleware: list[str]
    packages: dict[str, str] = Field(default_factory=dict)
    """The version of each third-party distribution that importing the app loaded."""


class Revision(Contract):
    version: Literal[1] = 1
    id: str
    """The start of a hash of the bundle's files, so the same files are the same revision."""
    deployed_at: Instant
    deployed_by: str = ""
    bundle: Blob
    """A zip archive of the app's folder."""
    manifest: Manifest
    definitions: Definitions
