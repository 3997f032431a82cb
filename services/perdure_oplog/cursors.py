"""Cursors: a place in a listing, as text that a caller hands back unchanged."""

import base64
import hashlib
import json
from collections.abc import Sequence
from typing import TypeVar

from pydantic import TypeAdapter

from perdure_contracts.problems import Code, Refusal

Place = TypeVar("Place")

_CHECK_BYTES = 6


def encode_cursor(listing: str, place: Sequence[object]) -> str:
    body = json.dumps(place, separators=(",", ":"), ensure_ascii=False).encode()
    return base64.urlsafe_b64encode(_check(listing, body) + body).decode().rstrip("=")


def decode_cursor(listing: str, cursor: str, shape: TypeAdapter[Place]) -> Place:
    try:
        data = base64.b64decode(cursor + "=" * (-len(cursor) % 4), "-_", validate=True)
        check, body = data[:_CHECK_BYTES], data[_CHECK_BYTES:]
        if check != _check(listing, body):
            raise ValueError("the cursor fails its check")
        return shape.validate_json(body)
    except ValueError:
        raise Refusal(
            Code.INVALID,
            f"This cursor does not belong to {listing}. Pass the one from the page before, "
            "unchanged, or none to begin at the start.",
        ) from None


def _check(listing: str, body: bytes) -> bytes:
    """No secret. It only keeps a mangled or misplaced cursor from passing for a broken chain."""
    return hashlib.sha256(listing.encode() + body).digest()[:_CHECK_BYTES]
