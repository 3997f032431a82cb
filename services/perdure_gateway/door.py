"""What every request passes through: its host, its token, the raw path, problems and metrics."""

import asyncio
import time
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes

from prometheus_client import Histogram
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from perdure_contracts.http import EVENTS_MEDIA_TYPE
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.access import authenticate, bearer_token
from perdure_gateway.cluster import cluster_of
from perdure_gateway.problems import response_for
from perdure_gateway.room import Room
from perdure_gateway.signin.headers import Header, with_protections

CALLER_LEFT = 499
"""In metrics, the status of a request whose caller did not stay for the answer."""

_STOPPING = "The gateway is stopping. Send the request again."
_PROBES = ("/healthz", "/readyz")
_REQUESTS = Histogram(
    "perdure_http_request_seconds", "Time to answer over HTTP.", ["method", "route", "status"]
)


class Door:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._room = Room()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        request = Request(scope)
        status, headers = CALLER_LEFT, ()

        async def answer(message: Message) -> None:
            nonlocal status, headers
            if "status" in message:
                status, headers = message["status"], message["headers"]
                if _may_be_shown(request):
                    is_secure = cluster_of(request).site.is_secure(request)
                    message["headers"] = with_protections(headers, is_secure=is_secure)
            await send(message)

        async def refuse(error: Exception) -> None:
            """A download that has begun is left unended, so that it cannot pass for whole."""
            response = response_for(request, error)
            if status == CALLER_LEFT:
                await response(scope, receive, answer)
            elif _are_of_events(headers):
                # The reader sees no last event, and resumes.
                await send({"type": "http.response.body"})

        try:
            await _admit(request)
            with self._room.taken(receive) as receive_body:
                await self._app(scope, receive_body, answer)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            # The server is stopping, and cancels only to end the request. This ends it better.
            await refuse(Refusal(Code.UNAVAILABLE, _STOPPING))
        except Exception as error:  # noqa: BLE001 - the caller is told, and faults are logged
            await refuse(error)
        finally:
            route = scope["route"].path if "route" in scope else "none"
            _REQUESTS.labels(request.method, route, status).observe(time.perf_counter() - began)


def _are_of_events(headers: Iterable[Header]) -> bool:
    return dict(headers).get(b"content-type", b"").startswith(EVENTS_MEDIA_TYPE.encode())


def _may_be_shown(request: Request) -> bool:
    """Programs, which send a token to the API, are spared the headers that browsers need."""
    return not (request.scope["path"].startswith("/v1/") and bearer_token(request))


async def _admit(request: Request) -> None:
    scope = request.scope
    # Once unescaped, the "/" in an agent's name could not be told from one between segments.
    scope["path"] = scope["raw_path"].decode("latin-1")
    if scope["path"] not in _PROBES:
        cluster_of(request).site.check_host(request)
    if scope["path"].startswith("/v1/"):
        await authenticate(request)
    try:
        # Starlette would put U+FFFD for bad bytes, and so take two names for one.
        unquote_to_bytes(scope["raw_path"] + b"?" + scope["query_string"]).decode()
    except UnicodeDecodeError:
        detail = "The URL is not UTF-8. Encode each name as UTF-8, then escape its bytes."
        raise Refusal(Code.MALFORMED, detail) from None
