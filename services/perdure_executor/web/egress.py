"""The one way out for a request: judge it, fill in its secrets, send it, mask what comes back."""

import asyncio
import weakref
from collections.abc import Awaitable
from typing import Protocol

import httpx

from perdure_contracts import limits
from perdure_contracts.entries import Log
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result, exceeds
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.web import HttpRequest
from perdure_executor.secrets import filling
from perdure_executor.secrets.masking import Mask
from perdure_executor.secrets.vault import Vault
from perdure_executor.web import wire
from perdure_gate.cards import Request
from perdure_gate.cards.hosts import endpoint

_PORTS = {"http": 80, "https": 443}


class Sender(Protocol):
    """An agent, or one of its tools or middleware."""

    @property
    def agent(self) -> AgentId: ...

    def check(self, request: Request) -> None:
        """Raise `Refusal` unless it may connect to that host, or hold that secret."""

    def note(self, line: Log, /) -> Awaitable[None]:
        """Done once the line is in the log."""


class Egress:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._room = asyncio.Semaphore(limits.HTTP_REQUESTS_OF_EXECUTOR)
        self._shares: weakref.WeakValueDictionary[AgentId, asyncio.Semaphore]
        self._shares = weakref.WeakValueDictionary()

    async def send(self, request: HttpRequest, sender: Sender) -> Result:
        mask = Mask()
        share = asyncio.Semaphore(limits.HTTP_REQUESTS_OF_AGENT)
        try:
            # Judged after the wait for room, under the cards and the secrets of that moment.
            async with self._shares.setdefault(sender.agent, share), self._room:
                response = await wire.exchange(await self._cleared(request, sender, mask), mask)
            result = response.as_result()
            if exceeds(str(result.result), limits.VALUE_BYTES):
                raise wire.TooLarge
        except Refusal as refusal:
            return Result.failed("denied", "Denied", refusal.detail)
        except (httpx.RequestError, httpx.InvalidURL, UnicodeError) as error:
            return Result.failed("error", _httpx_name(error), mask.text(str(error)))
        return result

    async def _cleared(self, request: HttpRequest, sender: Sender, mask: Mask) -> HttpRequest:
        url = httpx.URL(request.url)
        if url.scheme not in _PORTS:
            raise httpx.UnsupportedProtocol("The URL must begin with http:// or https://.")
        target = _endpoint(url)
        sender.check(Request("network", "connect", target))
        _check_destination(request, url)
        secrets = []
        for name in request.secret_names():
            sender.check(Request("secret", "hold", name))
            secrets.append(await self._vault.open(name))
            filling.check_binding(secrets[-1], url, target)
        filled = filling.fill(request, {secret.name: secret.value for secret in secrets}, mask)
        for secret in secrets:
            await sender.note(secret.use_note("filled into a request"))
        return filled


def _endpoint(url: httpx.URL) -> str:
    return endpoint(url.raw_host.decode(), _PORTS[url.scheme] if url.port is None else url.port)


def _check_destination(request: HttpRequest, url: httpx.URL) -> None:
    """A server that fronts many hosts must not be asked for one that was not judged."""
    if request.method.upper() == "CONNECT":
        raise Refusal(Code.FORBIDDEN, "A tunnel could lead to any host. Open it in a tool.")
    for host in request.header("host"):
        if host.lower() not in (url.netloc.decode(), _endpoint(url)):
            detail = f"The Host header, {host!r}, is not the URL's host. Leave the header out."
            raise Refusal(Code.FORBIDDEN, detail)


def _httpx_name(error: Exception) -> str:
    """The name of a class that both httpx and httpx2 have."""
    if not isinstance(error, httpx.RequestError):
        return "LocalProtocolError"
    return next(kind.__name__ for kind in type(error).__mro__ if hasattr(httpx, kind.__name__))
