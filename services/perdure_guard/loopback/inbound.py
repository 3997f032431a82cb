"""A request to the guard's port, and the way to answer it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from typing import Any

from perdure_contracts import mcp
from perdure_guard.loopback.headers import Fields, by_name

Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

JSON = (b"content-type", b"application/json")


class Declined(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Inbound:
    """Once the body is read, a caller who leaves cancels the task that serves them."""

    def __init__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["raw_path"].decode("latin-1")
        self.query: str = scope["query_string"].decode("latin-1")
        self.fields: Fields = scope["headers"]
        self.headers = by_name(self.fields)
        self.has_left = False
        self.has_begun = False
        self._has_more = True
        self._receive = receive
        self._send = send
        self._watching: asyncio.Task[None] | None = None

    async def chunks(self) -> AsyncIterator[bytes]:
        while self._has_more:
            if chunk := await self._chunk():
                yield chunk

    async def body(self, limit: int) -> bytes:
        chunks, size = [], 0
        while self._has_more:
            chunk = await self._chunk()
            size += len(chunk)
            if size > limit:
                text = f"The message is larger than {limit:,} bytes, which the guard can check."
                raise Declined(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"{text} Send less.")
            chunks.append(chunk)
        return b"".join(chunks)

    async def _chunk(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self.has_left = True
            raise asyncio.CancelledError
        self._has_more = message.get("more_body", False)
        if not self._has_more:
            serving = asyncio.current_task()
            assert serving
            self._watching = asyncio.create_task(self._watch(serving))
        chunk: bytes = message.get("body", b"")
        return chunk

    async def _watch(self, serving: asyncio.Task[Any]) -> None:
        await self._receive()
        self.has_left = True
        serving.cancel()

    def stop_watching(self) -> None:
        if self._watching:
            self._watching.cancel()

    async def begin(self, status: int, fields: Fields) -> None:
        self.has_begun = True
        await self._send({"type": "http.response.start", "status": status, "headers": fields})

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self, last: bytes = b"") -> None:
        self.stop_watching()
        await self._send({"type": "http.response.body", "body": last})

    async def answer(self, status: int, fields: Fields, body: bytes = b"") -> None:
        await self.begin(status, [*fields, (b"content-length", b"%d" % len(body))])
        await self.end(body)

    async def decline(self, status: int, text: str) -> None:
        """In a form that clients of MCP and of each provider's API all show.

        An answer that has begun is left unfinished, which cuts the connection.
        """
        if not self.has_begun:
            fault = mcp.Fault(mcp.ErrorCode.INTERNAL, f"perdure: {text}")
            await self.answer(status, [JSON], mcp.encode(fault.answer()))
