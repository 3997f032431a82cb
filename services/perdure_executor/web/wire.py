"""One exchange with a server, on a connection of its own, so that no two agents share anything."""

import asyncio
import functools
import logging
import ssl
import zlib

import httpx

from perdure_contracts import limits
from perdure_contracts.web import Headers, HttpRequest, HttpResponse
from perdure_executor.secrets.masking import Mask

# The executor frames each message itself, so that no header can pass a body off as a request.
_FRAMING = {"content-length", "transfer-encoding"}
_OF_CONNECTION = {"connection", "expect", "host", "keep-alive", "te", "trailer", "upgrade"}

logging.getLogger("httpcore").setLevel(logging.INFO)  # Below that it prints unmasked headers.


class TooLarge(httpx.ReadError):
    def __init__(self) -> None:
        super().__init__(
            f"The response would take more than {limits.VALUE_BYTES // limits.MIB} MiB in the log. "
            "Ask for a range of it, or download it in a tool."
        )


async def exchange(request: HttpRequest, mask: Mask) -> HttpResponse:
    """Raises `httpx.RequestError`. A bare transport follows no redirect and keeps no cookie."""
    try:
        async with (
            asyncio.timeout(limits.HTTP_SECONDS),
            httpx.AsyncHTTPTransport(verify=_trust()) as transport,
        ):
            response = await transport.handle_async_request(_outgoing(request))
            body = await _read(response)
    except TimeoutError:
        raise httpx.ReadTimeout(f"The response did not end in {limits.HTTP_SECONDS} s.") from None
    except OSError as error:  # httpx lets a few through, such as a TLS failure while it reads.
        raise httpx.ReadError(str(error)) from None
    if body:
        body = mask.data(_unpacked(response.headers, body, must=bool(mask)))
        response.headers.pop("transfer-encoding", None)
        response.headers["content-length"] = str(len(body))
    headers: Headers = [
        (mask.data(name).decode("latin-1"), mask.data(value).decode("latin-1"))
        for name, value in response.headers.raw
    ]
    return HttpResponse.of(response.status_code, headers, body, mask.text(response.reason_phrase))


@functools.cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _outgoing(request: HttpRequest) -> httpx.Request:
    dropped = _FRAMING | _OF_CONNECTION | {"accept-encoding"}
    headers = [(name, value) for name, value in request.headers if name.lower() not in dropped]
    # Only what can be unpacked here, where the body is searched for secrets.
    takes_gzip = "gzip" in "".join(request.header("accept-encoding"))
    headers.append(("Accept-Encoding", "gzip" if takes_gzip else "identity"))
    return httpx.Request(
        request.method,
        request.url,
        headers=[(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers],
        content=request.body,
        extensions={"timeout": dict(request.timeouts)},
    )


async def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > limits.VALUE_BYTES:
            raise TooLarge
    return bytes(body)


def _unpacked(headers: httpx.Headers, body: bytes, *, must: bool) -> bytes:
    encoding = headers.get("content-encoding", "").lower()
    if encoding != "gzip":
        if must and encoding not in ("", "identity"):
            raise httpx.DecodingError("The response is packed in a way that was not asked for.")
        return body
    del headers["content-encoding"]
    try:
        # Not httpx's decoder, which would unpack a small body to any size.
        body = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, limits.VALUE_BYTES + 1)
    except zlib.error as error:
        raise httpx.DecodingError(str(error)) from None
    if len(body) > limits.VALUE_BYTES:
        raise TooLarge
    return body
