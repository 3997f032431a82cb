"""Where a client sends its requests, and with which token."""

import os
from typing import NamedTuple

import httpx
from pydantic import ValidationError

from perdure.errors import RequestError
from perdure_contracts.local import CONNECTION_FILE, Connection, home_path
from perdure_contracts.names import is_loopback
from perdure_contracts.problems import Code

UNREACHABLE = "unreachable"
"""A `RequestError`'s code when no gateway was ever reached, so nothing can have been accepted."""


class Address(NamedTuple):
    url: str
    token: str
    is_local: bool
    """Whether it is the local stack's, which may be another once the stack has restarted."""

    @property
    def is_loopback(self) -> bool:
        return is_loopback(httpx.URL(self.url).host)


def find_address(url: str | None, token: str | None) -> Address:
    """What was given, else what the environment says, else the local stack's."""
    url = (url or os.environ.get("PERDURE_URL", "")).strip().rstrip("/")
    token = (token or os.environ.get("PERDURE_TOKEN", "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise RequestError(
            Code.INVALID, "The token has characters that no token has. Copy it again."
        )
    if not url:
        local = local_connection()
        return Address(local.url, token or local.token, is_local=True)
    _check_url(url)
    return Address(url, token or _local_token_for(url), is_local=False)


def local_connection() -> Connection:
    path = home_path() / CONNECTION_FILE
    try:
        return Connection.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        fault = f"There is no stack in {path.parent}."
    except OSError as error:
        fault = f"{path} cannot be read: {error.strerror}."
    except ValidationError:
        fault = f"{path} is damaged."
    advice = "To start one, run `perdure up`. To use another, set PERDURE_URL and PERDURE_TOKEN."
    raise RequestError(UNREACHABLE, f"{fault} {advice}")


def _local_token_for(url: str) -> str:
    """The local stack's token is an admin's, and goes to no other address."""
    try:
        local = local_connection()
    except RequestError:
        local = None
    if local is None or local.url != url:
        detail = f"There is no token for {url}. Set PERDURE_TOKEN, or pass `token` to `connect`."
        raise RequestError(Code.UNAUTHENTICATED, detail)
    return local.token


def _check_url(url: str) -> None:
    try:
        parsed = httpx.URL(url)
        usable = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable:
        detail = f"{url!r} is not a gateway's URL. Write it as http://HOST:PORT or https://HOST."
        raise RequestError(Code.INVALID, detail)
