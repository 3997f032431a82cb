"""The backup file, and the two names by which backups and restores reach the services.

A file is `SIGNATURE`, its version in decimal and a newline, and then records. A record is its
`Kind` (1 byte), its size (4, big-endian), its content, and the SHA-256 of the file up to there.
"""

import hashlib
from enum import IntEnum
from typing import Any

from pydantic import ConfigDict, Field

from perdure_contracts.base import Contract, Instant

SIGNATURE = b"perdure backup "
BACKUP_VERSION = 1

STANDSTILL = "cluster.standstill"
"""Every service listens here. A message asks it to do nothing for that many milliseconds."""
RESTORING = "RESTORING"
"""An empty stream that exists from the start of a restore to its end. It keeps services out."""


class Kind(IntEnum):
    HEADER = ord("H")
    STREAM = ord("S")
    CHUNK = ord("C")
    """A piece of JetStream's snapshot of the stream that was named last."""
    MESSAGE = ord("M")
    CUT = ord("E")


class Header(Contract):
    """The first record. A key goes by the name of its setting, as `PERDURE_SECRETS_KEY`."""

    release: str
    nats_version: str
    fingerprints: dict[str, str] = Field(default_factory=dict)
    """Of the keys that were known to whoever took the backup."""
    keys: dict[str, str] = Field(default_factory=dict, repr=False)


class Stream(Contract):
    """Comes before a stream's chunks. `config` and `state` are as JetStream gave them."""

    name: str
    config: dict[str, Any]
    state: dict[str, Any]


class Message(Contract):
    """One that was stored after its stream's snapshot began."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    stream: str
    sequence: int
    subject: str
    headers: dict[str, str]
    body: bytes


class Cut(Contract):
    """The last record: where every stream ended, at one instant."""

    at: Instant
    ends: dict[str, int]


def fingerprint(key: str) -> str:
    return hashlib.sha256(f"perdure key 1 {key}".encode()).hexdigest()[:16]
