"""One attempt to send one message to a webhook, for holds and alerts alike."""

import asyncio
import base64
import hmac
import logging
from http import HTTPStatus
from typing import Literal, NamedTuple

import httpx

from perdure_contracts import limits
from perdure_contracts.base import SECOND, now

_FIRST_PAUSE_SECONDS = 0.25
# These refuse the one message. Any other failure would meet the next message too.
_UNACCEPTABLE = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)

Outcome = Literal["sent", "failed", "dropped"]


class Attempt(NamedTuple):
    outcome: Outcome
    why: str = ""
    """In words that hold nothing of the URL."""
    retry_after: float = 0


class Receiver:
    def __init__(self, setting: str, url: str, key: bytes | None) -> None:
        # httpx logs each request's URL, and this one is a credential.
        for library in ("httpx", "httpcore"):
            logging.getLogger(library).setLevel(logging.WARNING)
        self._setting = setting
        self._url = url
        self._key = key

    async def post(self, client: httpx.AsyncClient, name: str, body: bytes) -> Attempt:
        """`name` is the same each time that the message is sent."""
        headers = self._headers(name, body)
        try:
            async with (
                asyncio.timeout(limits.ANNOUNCE_SECONDS),
                client.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                status = response.status_code
        except (httpx.HTTPError, TimeoutError) as error:
            return Attempt("failed", f"{self._setting} gave no answer ({type(error).__name__})")
        if response.is_success:
            return Attempt("sent")
        why = f"{self._setting} answered {status}"
        outcome: Outcome = "dropped" if status in _UNACCEPTABLE else "failed"
        asked = response.headers.get("retry-after", "")
        return Attempt(outcome, why, float(asked) if asked.isdecimal() else 0)

    def _headers(self, name: str, body: bytes) -> dict[str, str]:
        """As Standard Webhooks has them, so that its libraries can check the signature."""
        seconds = str(now() // SECOND)
        headers = {"webhook-id": name, "webhook-timestamp": seconds}
        if self._key:
            digest = hmac.digest(self._key, f"{name}.{seconds}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        return headers | {"Content-Type": "application/json"}


def pause_after(failures: int, retry_after: float) -> float:
    doubled = _FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, 20)
    return min(max(doubled, retry_after), limits.ANNOUNCE_PAUSE_SECONDS)
