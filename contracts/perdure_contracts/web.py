"""HTTP requests that an executor makes for an agent or a tool, and their responses."""

import base64
import re
from collections.abc import Callable
from typing import Self

from pydantic import ConfigDict, Field

from perdure_contracts.base import Contract
from perdure_contracts.payloads import Blob, Result
from perdure_contracts.secrets import HANDLE

Headers = list[tuple[str, str]]
"""In order. Each character stands for one byte, as in Latin-1."""

_BASIC = re.compile(r"(basic +)([A-Za-z0-9+/]+=*)", re.IGNORECASE)


class Timeouts(Contract):
    """In seconds, as httpx means them."""

    connect: float | None = None
    read: float | None = None
    write: float | None = None


class RequestDigest(Contract):
    """The `args` of a Start via "http". With the body, a chat's log would grow quadratically."""

    method: str
    url: str
    body: Blob
    """Only a size and a hash: the object store does not have the bytes."""


class HttpRequest(Contract):
    """It is never stored. A replay of the agent builds it again."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    method: str
    url: str
    headers: Headers = Field(default_factory=list)
    body: bytes = b""
    timeouts: Timeouts = Field(default_factory=Timeouts)

    def digest(self) -> RequestDigest:
        return RequestDigest(method=self.method, url=self.url, body=Blob.of(self.body))

    def header(self, name: str) -> list[str]:
        return [value for key, value in self.headers if key.lower() == name]

    def secret_names(self) -> list[str]:
        """The secrets whose handles are in the URL or the headers."""
        texts = [self.url, *(value for _, value in self.headers)]
        texts += filter(None, (basic_credentials(value) for _, value in self.headers))
        return sorted({_name(match) for text in texts for match in HANDLE.finditer(text)})


class HttpResponse(Contract):
    """The `result` of an End. A transport error is an `error`, with httpx's name for it."""

    status: int = 200
    reason: str = ""
    headers: Headers = Field(default_factory=list)
    text: str | None = None
    """The body if it is UTF-8, so that it can be read and searched in the log."""
    base64: str | None = None

    @classmethod
    def of(cls, status: int, headers: Headers, body: bytes, reason: str = "") -> Self:
        response = cls(status=status, reason=reason, headers=headers)
        try:
            # JSON spends six bytes on a NUL, and some binary formats are little else.
            response.text = None if b"\0" in body else body.decode()
        except UnicodeDecodeError:
            response.text = None
        if response.text is None:
            response.base64 = base64.b64encode(body).decode()
        return response

    @property
    def body(self) -> bytes:
        return base64.b64decode(self.base64) if self.base64 else (self.text or "").encode()

    def as_result(self) -> Result:
        return Result.ok(self.model_dump_json(exclude_none=True))


def basic_credentials(header: str) -> str | None:
    """The `user:password` in a header's value, if it is of the Basic scheme."""
    match = _BASIC.fullmatch(header)
    try:
        return base64.b64decode(match[2]).decode("latin-1") if match else None
    except ValueError:
        return None


def replace_handles(text: str, value_of: Callable[[str], str]) -> str:
    return HANDLE.sub(lambda match: value_of(_name(match)), text)


def _name(handle: re.Match[str]) -> str:
    return re.sub("%2[Ff]", "/", handle[1])
