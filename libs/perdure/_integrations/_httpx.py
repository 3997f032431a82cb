"""Turns the requests of httpx's and httpx2's own transports into calls. The two have one API."""

import contextlib
import functools
import logging
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from perdure._context import ToolRun, running
from perdure._hosting import results, web
from perdure.errors import Denied, OutcomeUnknown, ReadOnlyViolation, ToolError, UnrecordedEffect
from perdure_contracts import limits
from perdure_contracts.payloads import Result
from perdure_contracts.web import HttpRequest, HttpResponse, Timeouts
from perdure_replay.attempts import WITHHELD
from perdure_replay.intercept import replace

_BLOCKING = (
    "An agent may not use a blocking HTTP client, since it waits for its log with `await`. Use "
    "the async one: httpx.AsyncClient, AsyncOpenAI or AsyncAnthropic."
)
_DETOUR = (
    "The executor makes this request, straight to the URL's host. Take the proxy or the Unix "
    "socket off the client, or make the request in a tool, with no secret's handle in it."
)


def adapt(httpx: ModuleType) -> None:
    send_async = httpx.AsyncHTTPTransport.handle_async_request
    send_blocking = httpx.HTTPTransport.handle_request

    @functools.wraps(send_async)
    async def handle_async_request(transport: Any, request: Any) -> Any:
        place = running.get()
        if place is None or (isinstance(place, ToolRun) and not _carries_secret(request)):
            return await send_async(transport, request)
        outgoing = _outgoing(httpx, transport, request, await request.aread())
        with _errors_of(httpx):
            if isinstance(place, ToolRun):
                return _incoming(httpx, _response(await _courier(place).fetch(outgoing)))
            return _incoming(httpx, await web.call(place, outgoing))

    @functools.wraps(send_blocking)
    def handle_request(transport: Any, request: Any) -> Any:
        place = running.get()
        if place is None or (isinstance(place, ToolRun) and not _carries_secret(request)):
            return send_blocking(transport, request)
        if not isinstance(place, ToolRun):
            raise _past_sdks(UnrecordedEffect)(_BLOCKING)
        outgoing = _outgoing(httpx, transport, request, request.read())
        with _errors_of(httpx):
            return _incoming(httpx, _response(_courier(place).fetch_blocking(outgoing)))

    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request
    httpx.HTTPTransport.handle_request = handle_request
    # Each new client would read the trusted certificates, on each replay, and never use them.
    replace(httpx._transports.default, "create_ssl_context", lambda *_, **__: None)
    # Its line for each request only repeats the log's own entries.
    logging.getLogger(httpx.__name__).setLevel(logging.WARNING)


def _head(request: Any) -> HttpRequest:
    # The client has already turned a URL's user and password into a header.
    url = request.url.copy_with(userinfo=b"", fragment=None)
    return HttpRequest(
        method=request.method,
        url=str(url),
        headers=[(k.decode("latin-1"), v.decode("latin-1")) for k, v in request.headers.raw],
        timeouts=Timeouts(**request.extensions.get("timeout", {})),
    )


def _carries_secret(request: Any) -> bool:
    return bool(_head(request).secret_names())


def _outgoing(httpx: ModuleType, transport: Any, request: Any, body: bytes) -> HttpRequest:
    pool = transport._pool
    if not type(pool).__name__.endswith("ConnectionPool") or getattr(pool, "_uds", None):
        raise _past_sdks(UnrecordedEffect)(_DETOUR)
    outgoing = _head(request)
    if len(body) > limits.VALUE_BYTES or len(outgoing.url) > limits.HTTP_URL_CHARS:
        raise httpx.LocalProtocolError(
            f"A request's body may take {limits.VALUE_BYTES // limits.MIB} MiB, and its URL "
            f"{limits.HTTP_URL_CHARS:,} characters. Send less at a time."
        )
    outgoing.body = body
    return outgoing


def _courier(run: ToolRun) -> web.Courier:
    if run.courier is None:
        raise Denied("This request carries a secret's handle, and only an executor has secrets.")
    return run.courier


def _response(result: Result) -> HttpResponse:
    return results.value_of(result, HttpResponse.model_validate_json)


@contextlib.contextmanager
def _errors_of(httpx: ModuleType) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        if error.type_name == WITHHELD:  # It is no fault of the network's, to be tried again.
            raise _past_sdks(ToolError)(error.type_name, error.message) from None
        raise getattr(httpx, error.type_name, httpx.TransportError)(error.message) from None
    except (Denied, OutcomeUnknown, ReadOnlyViolation) as error:
        raise _past_sdks(type(error))(str(error)) from None


def _incoming(httpx: ModuleType, response: HttpResponse) -> Any:
    reason = {"reason_phrase": response.reason.encode()} if response.reason else {}
    return httpx.Response(
        response.status,
        headers=[(k.encode("latin-1"), v.encode("latin-1")) for k, v in response.headers],
        stream=httpx.ByteStream(response.body),
        extensions={"http_version": b"HTTP/1.1", **reason},
    )


def _past_sdks(kind: type[Exception]) -> type[Exception]:
    """anthropic retries any exception but its own, and then reports only "Connection error"."""
    theirs = getattr(sys.modules.get("anthropic"), "AnthropicError", None)
    return type(kind.__name__, (kind, theirs), {"__module__": kind.__module__}) if theirs else kind
