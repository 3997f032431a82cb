"""The relay in front of a Streamable HTTP server."""

import contextlib
import functools
import re
import secrets
from collections.abc import AsyncIterator
from http import HTTPStatus
from urllib.parse import urljoin, urlsplit

from perdure_contracts import limits, mcp
from perdure_contracts.crowding import is_crowded
from perdure_guard.decisions import Gating
from perdure_guard.home import GuardHome
from perdure_guard.loopback import events
from perdure_guard.loopback.headers import Fields, passed_on
from perdure_guard.loopback.inbound import JSON, Declined, Inbound
from perdure_guard.loopback.upstream import Answer, Unreachable, Upstream
from perdure_guard.mcp.catalogue import Catalogue, digest
from perdure_guard.mcp.guarded import Guarded
from perdure_guard.mcp.messages import TOO_LARGE
from perdure_guard.mcp.oauth import Authoriser
from perdure_guard.mcp.relay import Passed, Relay, Stopped
from perdure_guard.mcp.reviving import Reviver
from perdure_guard.recent import Recent
from perdure_guard.routes import Route

_OTHER_CHARSET = re.compile(r'charset(?!="?utf-?8"?\s*(?:;|$))', re.IGNORECASE)
_EVENTS = (b"content-type", events.MEDIA_TYPE.encode())


class Streamable:
    def __init__(
        self, route: Route, path: str, home: GuardHome, gate: Gating, upstream: Upstream
    ) -> None:
        self.route = route
        self._upstream = upstream
        self._authoriser = Authoriser(route.upstream, path, upstream)
        self._reach = Reviver(home, route).connect
        catalogue = Catalogue(home, route.name, route.upstream)
        self._server = Guarded(home, gate, catalogue, route.name, route.client)
        self._sessions: Recent[str, Relay] = Recent(limits.MCP_SESSIONS)
        self._sessionless: set[Relay] = set()
        self._shared_session = secrets.token_hex(8)

    async def serve(self, inbound: Inbound, rest: str) -> None:
        if rest not in ("", "/"):
            await self._authoriser.serve(inbound, rest)
            return
        if session := inbound.headers.get("mcp-session-id"):
            name = _name_of(session)
            relay = self._sessions[name] = self._sessions.get(name) or Relay(self._server, name)
        else:
            # Callers that share no session may use the same ids.
            relay = Relay(self._server, self._shared_session, self._sessionless)
        try:
            _check_encoding(inbound)
            raw = await inbound.body(limits.MCP_MESSAGE_BYTES)
        except Declined as declined:
            await relay.note_unchecked(str(declined))
            raise

        if not session:
            self._sessionless.add(relay)
        try:
            is_message = raw or inbound.method == "POST"
            outcome = await relay.from_client(raw, inbound.headers) if is_message else Passed([])
        finally:
            self._sessionless.discard(relay)
        if isinstance(outcome, Stopped):
            await _answer_here(inbound, outcome)
        else:
            await _Exchange(inbound, relay, outcome).run(self._ask(inbound, raw))

    @contextlib.asynccontextmanager
    async def _ask(self, inbound: Inbound, raw: bytes) -> AsyncIterator[Answer]:
        """Redirects are followed here, since a client that followed one would leave the guard."""
        fields = passed_on(inbound.fields, b"content-length", b"accept-encoding")
        fields.append((b"accept-encoding", b"identity"))
        url = self.route.upstream
        for _ in range(limits.MCP_REDIRECTS + 1):
            async with self._upstream.ask(inbound.method, url, fields, raw, self._reach) as answer:
                if answer.status // 100 != 3 or "location" not in answer.headers:
                    if "www-authenticate" in answer.headers:
                        answer.fields = self._authoriser.challenged(inbound, answer.fields)
                    yield answer
                    return
            url = urljoin(url, answer.headers["location"])
            if answer.status not in (307, 308) or _origin(url) != _origin(self.route.upstream):
                break
        raise Unreachable(
            f"The MCP server {self.route.name} redirects to {_origin(url)}. If that is right, "
            "give the guard the server's new URL."
        )


class _Exchange:
    """One request that has passed the gate, and the server's answer."""

    def __init__(self, inbound: Inbound, relay: Relay, passed: Passed) -> None:
        self._inbound = inbound
        self._relay = relay
        self._passed = passed
        self._can_resume = False

    async def run(self, asking: contextlib.AbstractAsyncContextManager[Answer]) -> None:
        try:
            async with asking as answer:
                fields = passed_on(answer.fields, b"content-length")
                if answer.headers.get("content-encoding", "identity").lower() != "identity":
                    raise Unreachable("The server compressed its answer, though asked not to.")
                if _is_stream(answer):
                    await self._stream(answer, fields)
                else:
                    await self._inbound.answer(answer.status, fields, await self._whole(answer))
        except Unreachable as error:
            if self._inbound.has_begun or not self._passed.opened:
                raise
            await _answer_here(self._inbound, Stopped(self._relay.fail(self._passed, str(error))))
        finally:
            if not self._can_resume:
                self._relay.forget(self._passed.opened)

    async def _whole(self, answer: Answer) -> bytes:
        body = await answer.body(limits.MCP_MESSAGE_BYTES)
        if is_crowded(body):
            raise self._too_large()
        screened = await self._relay.from_server(body)
        has_result = any(request.brings_result for request in self._passed.opened)
        if screened is None and body and has_result and answer.status < HTTPStatus.BAD_REQUEST:
            raise Unreachable("The server's answer is not JSON-RPC, so it could not be checked.")
        return screened or body

    async def _stream(self, answer: Answer, fields: Fields) -> None:
        await self._inbound.begin(answer.status, fields)
        splitter = events.Splitter()
        try:
            async for chunk in answer.chunks():
                for event in splitter.feed(chunk):
                    await self._inbound.write(await self._screened(event))
                if len(splitter.rest) > limits.MCP_MESSAGE_BYTES + limits.INLINE_BYTES:
                    raise self._too_large()
            # Some clients take an event that the end of the stream has cut short.
            last = await self._screened(bytes(splitter.rest))
        except Unreachable as error:
            if self._can_resume or not (told := self._relay.fail(self._passed, str(error))):
                raise
            await self._inbound.end(events.with_data([], mcp.encode(told)))
        else:
            await self._inbound.end(last)

    async def _screened(self, event: bytes) -> bytes:
        fields = events.fields_of(event)
        self._can_resume |= any(name == b"id" for name, _ in fields)
        if not (data := events.data_of(fields)) or data.isspace():
            return event
        if is_crowded(data):
            raise self._too_large()
        screened = await self._relay.from_server(data)
        return event if screened is data else events.with_data(fields, screened or b"")

    def _too_large(self) -> Unreachable:
        self._can_resume = False  # The same event would only come again.
        return Unreachable(f"The server's answer {TOO_LARGE}. Ask for less.")


@functools.lru_cache(limits.MCP_SESSIONS)
def _name_of(session: str) -> str:
    """Its id can let a caller in, so the record gets only a digest."""
    return digest(session)[:16]


def _check_encoding(inbound: Inbound) -> None:
    """A server that decoded the body might find in it what the rules did not."""
    encoding = inbound.headers.get("content-encoding", "identity").lower()
    if encoding != "identity" or _OTHER_CHARSET.search(inbound.headers.get("content-type", "")):
        text = "The guard reads only plain UTF-8. Send the body uncompressed, in no other charset."
        raise Declined(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, text)


def _is_stream(answer: Answer) -> bool:
    media_type = answer.headers.get("content-type", "").lower()
    if events.MEDIA_TYPE in media_type and "json" in media_type:
        raise Unreachable("The server's answer claims to be both JSON and a stream of events.")
    return events.MEDIA_TYPE in media_type


async def _answer_here(inbound: Inbound, stopped: Stopped) -> None:
    if stopped.answer is not None:
        status = HTTPStatus.BAD_REQUEST if stopped.is_malformed else HTTPStatus.OK
        await inbound.answer(status, [JSON], mcp.encode(stopped.answer))
    elif stopped.is_cancelled:
        await inbound.answer(HTTPStatus.OK, [_EVENTS])
    else:
        await inbound.answer(HTTPStatus.ACCEPTED, [])


def _origin(url: str) -> str:
    return "{}://{}".format(*urlsplit(url)[:2])
