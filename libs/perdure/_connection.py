"""Requests to a gateway: sent again while that may help, and else turned into perdure's errors."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncGenerator, Mapping
from http import HTTPStatus
from urllib.parse import urlencode

import httpx
import tenacity
from pydantic import ValidationError

from perdure._address import UNREACHABLE, find_address
from perdure._events import Event, read_events
from perdure._http import HttpClient
from perdure.errors import InvocationFailed, PerdureError, RequestError
from perdure_contracts import limits
from perdure_contracts.http import EVENTS_MEDIA_TYPE, LAST_EVENT_HEADER, ProblemDocument
from perdure_contracts.problems import Code

# No request is held open for longer, since a long wait is made of several.
_TIMEOUT = httpx.Timeout(
    limits.SLOW_REQUEST_SECONDS + limits.UNAVAILABLE_SECONDS, connect=limits.REQUEST_SECONDS
)
# The gateway sends the first two, and a proxy in front of it the others.
_PASSING = {
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.GATEWAY_TIMEOUT,
}
_NOT_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.05, min=0.02, max=2)
_RESUME_SECONDS = 0.2


class Connection:
    def __init__(self, url: str | None, token: str | None) -> None:
        self._token = token
        self._address = find_address(url, token)
        self._reached = False
        is_near = self._address.is_local or self._address.is_loopback
        is_plain = is_near and self._address.url.startswith("http:")
        self._http = HttpClient(
            timeout=_TIMEOUT,
            # Each invocation that is waited for holds a connection, and must not queue others.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=100),
            # A proxy from the environment would see the token, and has no way to our loopback.
            trust_env=not is_near,
            # Where there is no TLS, trusting nobody saves reading every authority's certificate.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,
        )

    @property
    def url(self) -> str:
        return self._address.url

    async def close(self) -> None:
        await self._http.aclose()

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        repeatable: bool = True,
    ) -> httpx.Response:
        """A successful response. The request is sent only once unless it is `repeatable`."""
        if given := {name: value for name, value in (query or {}).items() if value is not None}:
            path = f"{path}?{urlencode(given, errors='surrogatepass')}"
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: repeatable and self._may_pass(error)),
            wait=_pause,
            stop=tenacity.stop_before_delay(limits.CLIENT_RETRY_SECONDS),
            before_sleep=lambda _: self._follow_local_stack(),
            reraise=True,
        )
        try:
            return await retrying(self._send, method, path, headers or {}, body)
        except httpx.HTTPStatusError as error:
            raise self._refusal(error.response) from None
        except httpx.RequestError as error:
            raise self._undelivered(error) from error

    async def events(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Each event once, up to the `result`. A stream that ends before that is resumed."""
        headers = {**(headers or {}), "Accept": EVENTS_MEDIA_TYPE}
        while True:
            response = await self.request(method, path, query, headers=headers, body=body)
            async with contextlib.aclosing(response):
                with contextlib.suppress(httpx.TransportError):
                    async for event in read_events(response.aiter_bytes()):
                        if event.name == "problem":
                            problem = ProblemDocument.model_validate_json(event.data)
                            if problem.status in _PASSING:
                                break
                            raise _error_of(problem)
                        yield event
                        if event.name == "result":
                            return
                        if event.id is not None:
                            headers[LAST_EVENT_HEADER] = str(event.id)
            await asyncio.sleep(_RESUME_SECONDS)

    async def _send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None
    ) -> httpx.Response:
        url, token, _ = self._address
        headers = {**headers, "Authorization": f"Bearer {token}"}
        request = self._http.build_request(method, url + path, headers=headers, content=body)
        streamed = headers.get("Accept") == EVENTS_MEDIA_TYPE
        try:
            response = await self._http.send(request, stream=streamed)
        except httpx.TransportError as error:
            self._reached |= not isinstance(error, _NOT_CONNECTED)
            raise
        self._reached = True
        media_type = response.headers.get("Content-Type", "")
        if streamed and response.is_success and media_type.startswith(EVENTS_MEDIA_TYPE):
            return response
        await response.aread()
        if streamed or media_type.startswith("text/"):
            # A problem in place of events, or a page, which the gateway's API never sends.
            raise httpx.HTTPStatusError("Not the answer", request=request, response=response)
        return response.raise_for_status()

    def _may_pass(self, error: BaseException) -> bool:
        if isinstance(error, httpx.HTTPStatusError):
            return error.response.status_code in _PASSING
        # A stack that has never answered is more likely not started than restarting.
        return self._reached and isinstance(error, httpx.TransportError)

    def _follow_local_stack(self) -> None:
        if self._address.is_local:
            with contextlib.suppress(RequestError):  # It is down, and may come back.
                self._address = find_address(None, self._token)

    def _refusal(self, response: httpx.Response) -> PerdureError:
        try:
            problem = ProblemDocument.model_validate_json(response.content)
        except ValidationError:
            return RequestError(
                Code.UNAVAILABLE if response.status_code in _PASSING else Code.MALFORMED,
                f"{self._address.url} answered {response.status_code} {response.reason_phrase}, "
                "and not as a perdure gateway does. Check the URL, and any proxy on the way.",
            )
        return _error_of(problem)

    def _undelivered(self, error: httpx.RequestError) -> RequestError:
        fault = f"Nothing answers at {self._address.url} ({str(error) or type(error).__name__})."
        code = Code.UNAVAILABLE if self._reached else UNREACHABLE
        if self._address.is_local:
            return RequestError(code, f"{fault} To start the stack, run `perdure up`.")
        return RequestError(code, f"{fault} Check the URL, or run `perdure up` there.")


def _error_of(problem: ProblemDocument) -> PerdureError:
    if error := problem.error:
        return InvocationFailed(error.type, error.message, error.traceback)
    return RequestError(problem.code, problem.detail)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = ""
    if isinstance(error, httpx.HTTPStatusError):
        asked = error.response.headers.get("Retry-After", "")
    return _BACK_OFF(state) + (int(asked) if asked.isdecimal() else 0)
