"""The signed forms of the record, which docs/record-format.md defines byte for byte.

The cluster's record is a log, and so is each guard's own. A guard's entry joins the cluster's log
as the `source` of an entry there.
"""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from perdure_contracts import limits
from perdure_contracts.base import Contract

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
PublicKey = Annotated[str, Field(pattern="^(p256:0[23])?[0-9a-f]{64}$")]
Origin = Annotated[str, Field(pattern="^[A-Za-z0-9._:/@-]+$", max_length=limits.KEY_CHARS)]
"""The name of a log."""
Index = Annotated[int, Field(strict=True, ge=0, lt=2**53)]

NO_HASH = "0" * 64
"""The `prev` of a log's first entry."""


class _Signed(Contract):
    # A field that was ignored would sit in a verified file with no signature over it.
    model_config = ConfigDict(extra="forbid")


class Start(_Signed):
    """A log's first entry names its first key."""

    action: Literal["start"] = "start"
    key: PublicKey


class Rotate(_Signed):
    """Signed by the old key. From the next entry on, only `key` signs for this log."""

    action: Literal["rotate"] = "rotate"
    key: PublicKey


class Enrol(_Signed):
    """Another log becomes a source, from its entry `index` on, which must follow `prev`."""

    action: Literal["enrol"] = "enrol"
    log: Origin
    key: PublicKey
    index: Index
    prev: Hash


class Revoke(_Signed):
    """No later entry comes from this source under its present key."""

    action: Literal["revoke"] = "revoke"
    log: Origin


KeyChange = Annotated[Start | Rotate | Enrol | Revoke, Field(discriminator="action")]


class Head(_Signed):
    """What the key of a log signs. It tells nothing of the body to one who lacks the salt."""

    log: Origin
    index: Index
    prev: Hash
    digest: Hash
    keys: KeyChange | None = None
    next: Hash | None = None
    """The promise of the entry after this one, which then needs no signature of its own."""
    sig: Annotated[str, Field(pattern="^[A-Za-z0-9+/]{8,96}={0,2}$")] | None = None
    """On the first of a run. It covers the rest through `next`, and all before through `prev`."""


class SignedEntry(Head):
    source: Head | None = None
    """The entry of a guard that this one repeats. If the digests differ, the body was edited."""
    salt: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    body: dict[str, Any]


class ExportHeader(_Signed):
    """The first line of an export. As many entries follow as its checkpoint counts."""

    format: Literal["perdure-record"] = "perdure-record"
    version: Literal[1] = 1
    checkpoint: str


class _Proof(_Signed):
    version: Literal[1] = 1
    checkpoint: str
    path: list[Hash]
    rotations: list[Head]
    """The log's changes of its own key, oldest first, for a reader who knows an earlier key."""


class InclusionProof(_Proof):
    format: Literal["perdure-inclusion"] = "perdure-inclusion"
    entry: SignedEntry


class ConsistencyProof(_Proof):
    """That `checkpoint` only adds to an earlier one, which the reader holds."""

    format: Literal["perdure-consistency"] = "perdure-consistency"


class SavedChain(Contract):
    key: PublicKey
    size: Index
    """The index of its next entry."""
    prev: Hash
    revoked: bool = False
    rotations: int = 0
    promised: Hash | None = None


class SavedLog(Contract):
    """All that is needed to go on from some entry without reading those before it."""

    version: Literal[1] = 1
    origin: Origin
    own: SavedChain
    frontier: list[Hash]
    sources: dict[Origin, SavedChain]
    used_keys: list[PublicKey]
    rotations: list[Head]


class SavedCheck(Contract):
    """A verification that has got as far as `log`, and can go on from there."""

    version: Literal[1] = 1
    checkpoint: str
    """The one that the entries must come to."""
    key: str
    earlier: list[str] = Field(default_factory=list)
    log: SavedLog | None = None
    matched: Index = 0
    reached_key: bool = False
    unsigned: dict[Origin, Index] = Field(default_factory=dict)
    from_sources: Index = 0
    edited: Index = 0
