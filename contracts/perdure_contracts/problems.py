"""How a refusal travels: over NATS between services, and as an RFC 9457 document over HTTP."""

from enum import StrEnum

from perdure_contracts.base import Contract


class Code(StrEnum):
    MALFORMED = "malformed"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not-found"
    CONFLICT = "conflict"
    HALTED = "halted"
    TOO_LARGE = "too-large"
    INVALID = "invalid"
    KEY_REUSED = "key-reused"
    INVOCATION_FAILED = "invocation-failed"
    OVERLOADED = "overloaded"
    INTERNAL = "internal"
    UNAVAILABLE = "unavailable"


STATUS_AND_TITLE = {
    Code.MALFORMED: (400, "The request cannot be read"),
    Code.UNAUTHENTICATED: (401, "A valid token is needed"),
    Code.FORBIDDEN: (403, "This is not allowed"),
    Code.NOT_FOUND: (404, "There is no such thing"),
    Code.CONFLICT: (409, "This does not fit the present state"),
    Code.HALTED: (409, "The agent has stopped"),
    Code.TOO_LARGE: (413, "A limit was passed"),
    Code.INVALID: (422, "The input is not valid"),
    Code.KEY_REUSED: (422, "The idempotency key belongs to another request"),
    # Not a 5xx: proxies and clients retry those, and this outcome is final.
    Code.INVOCATION_FAILED: (424, "The invocation failed"),
    Code.OVERLOADED: (429, "There is too much work waiting"),
    Code.INTERNAL: (500, "perdure has a fault"),
    Code.UNAVAILABLE: (503, "A part of the cluster is not answering"),
}


class Problem(Contract):
    code: Code
    detail: str


class Refusal(Exception):
    """Raised wherever a request cannot be met. Its text says what happened and what to do next."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
