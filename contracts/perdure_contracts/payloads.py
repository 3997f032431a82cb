"""Users' values. They travel as JSON text, which no service needs to parse or can alter."""

import hashlib
from typing import Literal, Self

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.crowding import TOO_MANY, is_crowded


class Blob(Contract):
    """Bytes in the object store, named by their content."""

    sha256: str
    size: int

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(sha256=hashlib.sha256(data).hexdigest(), size=len(data))


Payload = str | Blob
"""JSON text, or the blob that holds it when it is larger than `limits.INLINE_BYTES`."""


def exceeds(text: str, size: int) -> bool:
    """Whether `text` takes more than `size` bytes. Short text is not encoded to find out."""
    return len(text) * 4 > size and len(text if text.isascii() else text.encode()) > size


def excess_of(json: str) -> str | None:
    """How a user's value is past its limits, if it is."""
    if exceeds(json, limits.VALUE_BYTES):
        return f"more than {limits.VALUE_BYTES // limits.MIB} MiB"
    return TOO_MANY if is_crowded(json) else None


def cut_mark(chars: int) -> str:
    return f" [{chars} characters left out] "


def storable(text: str, chars: int) -> str:
    """`text`, cut to about `chars` characters and with lone surrogates spelt out."""
    if len(text) > chars:
        half = chars // 2
        text = text[:half] + cut_mark(len(text) - 2 * half) + text[-half:]
    return text.encode(errors="backslashreplace").decode()


class Failure(Contract):
    """An exception, as data."""

    type: str
    message: str
    traceback: str = ""

    @classmethod
    def of(cls, type_name: str, message: str, traceback: str = "") -> Self:
        return cls(
            type=storable(type_name, limits.TYPE_NAME_CHARS),
            message=storable(message, limits.ERROR_CHARS),
            traceback=storable(traceback, limits.ERROR_CHARS),
        )


Outcome = Literal["ok", "error", "denied", "unknown", "cancelled"]


class Result(Contract):
    """How a call or an invocation came out: a `result` if "ok", otherwise an `error`."""

    outcome: Outcome
    result: Payload | None = None
    error: Failure | None = None

    @staticmethod
    def ok(result: Payload) -> "Result":
        return Result(outcome="ok", result=result)

    @staticmethod
    def failed(outcome: Outcome, type_name: str, message: str) -> "Result":
        return Result(outcome=outcome, error=Failure.of(type_name, message))
