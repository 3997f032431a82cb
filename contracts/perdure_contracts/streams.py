"""Everything that is kept in JetStream, besides the frames themselves."""

import hashlib
from typing import Literal

from pydantic import Field, ValidationError

from perdure_contracts.base import Contract, Instant
from perdure_contracts.entries import Finish
from perdure_contracts.frames import Head, check_version
from perdure_contracts.names import SHARDS, AgentId
from perdure_contracts.payloads import Blob

BLOBS = "blobs"
"""Object store: a `Blob`'s bytes under its hash."""
CLUSTER = "cluster"
"""Key-value: the `Layout` under `LAYOUT_KEY`. It is written last, once all else exists."""
APPS = "apps"
"""Key-value: an app's current `Revision` under its name."""
REVISIONS = "revisions"
"""Key-value: every `Revision` under `<app>.<id>`."""
CHECKPOINTS = "checkpoints"
"""Key-value: a shard's `Checkpoint` under its number."""
HALTS = "halts"
"""Key-value: a `Halt` under `agent_key`."""
TOKENS = "tokens"
"""Key-value: the gateway's tokens."""
PEOPLE = "people"
"""Key-value: people's roles, and browsers' sign-ins (`perdure_contracts.people`)."""
MACHINES = "machines"
"""Key-value: developers' machines (`perdure_contracts.machines`)."""
REPORTS = "reports"
"""Key-value: the last report of each, and which policy it has."""
RECEIPTS = "receipts"
"""Key-value: a `Receipt` under `receipt_key`, for `limits.KEY_DAYS`."""
SECRETS = "secrets"
"""Key-value: stored secrets, encrypted."""
WATCH = "watch"
"""Key-value: how far alerts have been sent, the investigators' docket, and each `Proposal`."""
AUDIT = "AUDIT"
"""A stream: the calls of ephemeral agents, as frames with no chain, under `audit_subject`."""
SEGMENTS = "segments"
"""Object store: runs of archived frames, compressed, each under its hash."""
ARCHIVE = "ARCHIVE"
"""A stream: the index of an agent's archive, one `Segment` a message, under `archive_subject`."""
HOLDS = "HOLDS"
"""A stream: each `HoldEvent`, under `hold.<id without its round>`, for `limits.HOLD_DAYS`."""
UNSETTLED = "UNSETTLED"
"""A stream: the opening `HoldEvent` of each hold that still needs work, under `unsettled.<id>`."""
RECORD = "RECORD"
"""A stream: the signed record, in batches (`record_api.BatchHead`). Nothing is ever removed."""

WITH_HISTORY = (APPS, REVISIONS, TOKENS, PEOPLE, MACHINES, SECRETS)
"""The buckets that keep a key's earlier values, so that the record misses no change."""
BY_HEADER, AT_HEADER = "Perdure-By", "Perdure-At"
"""On the deletion of a key in one of those, which has no body."""
BUCKETS = (
    *(CLUSTER, APPS, REVISIONS, CHECKPOINTS, HALTS),
    *(TOKENS, PEOPLE, MACHINES, REPORTS, RECEIPTS, SECRETS, WATCH),
)
IDENTITY = "perdure.identity"
"""In a stream's metadata. It tells the stream from any earlier one of its name."""
LAYOUT_KEY = "layout"
LAYOUT_VERSION = 1
SEGMENT_VERSION = 1


def agent_key(agent: AgentId) -> str:
    """A key-value key for an agent. Keys have a smaller alphabet than names."""
    return hashlib.sha256(str(agent).encode()).hexdigest()


def receipt_key(agent: AgentId, key: str) -> str:
    return f"{agent_key(agent)}.{hashlib.sha256(key.encode()).hexdigest()}"


def audit_subject(agent: AgentId) -> str:
    return f"audit.{agent.subject.partition('.')[2]}"


def archive_subject(agent: AgentId) -> str:
    return f"archive.{agent.subject.partition('.')[2]}"


class Layout(Contract):
    """How shards are spread over streams. It is fixed when the cluster is created."""

    version: Literal[1] = 1
    streams: int = Field(ge=1, le=SHARDS)

    def stream_of(self, shard: int) -> str:
        return f"OPLOG_{shard % self.streams}"

    def shards_by_stream(self) -> dict[str, range]:
        return {self.stream_of(n): range(n, SHARDS, self.streams) for n in range(self.streams)}


def decode_layout(body: bytes) -> Layout:
    check_version(body, LAYOUT_VERSION, "The cluster's streams have a layout of")
    return Layout.model_validate_json(body)


def shard_subjects(shard: int) -> str:
    return f"oplog.{shard}.*"


class Checkpoint(Contract):
    """A shard's unfinished work at one stream sequence. A new owner reads on from there."""

    version: Literal[1] = 1
    sequence: int = 0
    due: dict[str, Instant] = Field(default_factory=dict)
    """By subject: when each agent that is not idle needs an executor."""


class Segment(Contract):
    """The frames of one log from `start` to `end`. Each begins where the one before it ends."""

    version: Literal[1] = 1
    start: Head
    end: Head
    frames: Blob | None = None
    """In `SEGMENTS`. Nothing, if they were a deleted agent's and have been purged."""
    blobs: list[Blob] = Field(default_factory=list)
    """Those that the frames name."""


def decode_segment(body: bytes) -> Segment:
    try:
        return Segment.model_validate_json(body)
    except ValidationError:
        check_version(body, SEGMENT_VERSION, "The archive has a segment of")
        raise


class Halt(Contract):
    """Why an agent stopped, where that cannot go in its log. It holds until the log grows."""

    version: Literal[1] = 1
    agent: str
    status: Literal["diverged", "corrupt"]
    reason: str
    length: int
    """How many entries of the log could be read."""


class Receipt(Contract):
    """A finished invocation that lies behind a snapshot.

    In the snapshot itself, a week of keys would make recovery as slow as the week was busy.
    """

    version: Literal[1] = 1
    index: int
    digest: str
    finish: Finish
