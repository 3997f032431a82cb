"""A frame is one message in an agent's log: a few entries, chained to the frame before."""

import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

from pydantic import Field, ValidationError

from perdure_contracts.base import Contract
from perdure_contracts.entries import Entry

FRAME_VERSION = 1

HASH_HEADER = "Perdure-Hash"
"""SHA-256 of the message's body. It shows damage to the newest frame, which has no successor."""
WRITER_HEADER = "Perdure-Writer"
"""The id of the executor that wrote the frame."""
DUE_HEADER = "Perdure-Due"
"""The `Instant` from which the agent needs an executor even if nobody asks. Absent when idle."""


class Head(NamedTuple):
    """How far a log has been read or written."""

    sequence: int = 0
    """Of the last frame, in its stream."""
    hash: str = ""
    length: int = 0
    """The number of entries so far."""


class Lineage(Contract):
    """Which entries make up the agent as it is. A load reads it from the newest frame."""

    base: int = 0
    """The index of the newest snapshot, fork or tombstone, or of a create after a tombstone."""
    start: Head = Head()
    """Where the log stood before the frame that holds `base`."""
    skips: tuple[tuple[int, int], ...] = ()
    """The ranges of indexes after `base` that reverts have undone, each without its end."""


class Frame(Contract):
    version: Literal[1]
    previous: str
    """The hash of the frame before, or nothing in the first."""
    lineage: Lineage | None = None
    """Left out for as long as every entry counts."""
    entries: list[Entry] = Field(min_length=1)


AnyFrame = TypeVar("AnyFrame", bound=Frame)


class BrokenChain(Exception):
    """A frame is damaged, or is not the one that follows the frame before it."""


class NewerFormat(Exception):
    """Something was stored by a later release than this one."""


class _Versioned(Contract):
    version: int


def check_version(body: bytes | str, newest: int, what_has: str) -> None:
    """Raise `NewerFormat` if any stored JSON object has a later `version` than `newest`."""
    if (version := _Versioned.model_validate_json(body).version) > newest:
        raise NewerFormat(
            f"{what_has} format {version}, and this release reads up to {newest}. Upgrade perdure."
        ) from None


def frame_hash(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()


def encode_entry(entry: Entry) -> bytes:
    return entry.__pydantic_serializer__.to_json(entry, exclude_none=True)


def encode_frame(
    previous: str,
    entries: Sequence[bytes],
    lineage: Lineage | None = None,
    *,
    margin: Sequence[bytes] = (),
    incarnation: str = "",
) -> bytes:
    """Join entries that are already encoded, since a writer must know their sizes beforehand.

    The last two arguments are those of `margins.GlossedFrame`.
    """
    return b'{"version":%d,"previous":"%s",%s"entries":[%s]%s%s}' % (
        FRAME_VERSION,
        previous.encode(),
        b'"lineage":%s,' % lineage.model_dump_json().encode() if lineage else b"",
        b",".join(entries),
        b',"margin":[%s]' % b",".join(margin) if margin else b"",
        b',"incarnation":"%s"' % incarnation.encode() if incarnation else b"",
    )


def decode_frame(body: bytes) -> Frame:
    return decode_as(Frame, body)


def decode_as(form: type[AnyFrame], body: bytes) -> AnyFrame:
    """Read a frame of any released version. This is the one place where old ones are upgraded."""
    try:
        return form.model_validate_json(body)
    except ValidationError:
        check_version(body, FRAME_VERSION, "The log has a frame of")
        raise


def follow(head: Head, sequence: int, body: bytes, stated_hash: str) -> tuple[Head, list[Entry]]:
    """Check that a stored frame comes next after `head`. Return the new head and its entries."""
    if frame_hash(body) != stated_hash:
        raise _broken(head, sequence, "does not match its own hash")
    try:
        frame = decode_frame(body)
    except ValidationError as error:
        raise _broken(head, sequence, f"cannot be read: {error.errors()[0]['msg']}") from None
    if frame.previous != head.hash:
        raise _broken(head, sequence, "does not follow the frame before it")
    length = head.length
    for entry in frame.entries:
        if entry.index != length:
            raise _broken(head, sequence, "numbers its entries otherwise")
        length += 1
    return Head(sequence, stated_hash, length), frame.entries


def _broken(head: Head, sequence: int, fault: str) -> BrokenChain:
    where = f"the frame at stream sequence {sequence}, which should begin with entry {head.length},"
    return BrokenChain(f"{where} {fault}")
