"""The bounds on a connection whose request has not all come. uvicorn has none of them."""

import asyncio
import itertools
import time
from typing import Any, NamedTuple

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from perdure_contracts import limits

_REFUSAL = f"A request's line and headers may take {limits.GATEWAY_HEAD_BYTES:,} bytes. Send fewer."


class _Wait(NamedTuple):
    since: float
    unsent: int
    """The bytes of its last answer that the caller had yet to take."""


class Doorstep:
    """The connections on which it is the caller's turn, from the one that has taken longest."""

    def __init__(
        self, room: int = limits.GATEWAY_CONNECTIONS, seconds: float = limits.ARRIVAL_SECONDS
    ) -> None:
        self._room = room
        self._seconds = seconds
        self._waits: dict[asyncio.Transport, _Wait] = {}

    def enter(self, transport: asyncio.Transport) -> None:
        self.leave(transport)
        self._waits[transport] = _Wait(time.monotonic(), transport.get_write_buffer_size())
        # Not the newest, or those who send nothing could keep everyone else out.
        if len(self._waits) > self._room:
            self._turn_away(next(iter(self._waits)))

    def leave(self, transport: asyncio.Transport) -> None:
        self._waits.pop(transport, None)

    def sweep(self) -> None:
        oldest = time.monotonic() - self._seconds
        late = itertools.takewhile(lambda each: each[1].since < oldest, self._waits.items())
        for transport, wait in list(late):
            if 0 < transport.get_write_buffer_size() < wait.unsent:
                self.enter(transport)
            else:
                self._turn_away(transport)

    def _turn_away(self, transport: asyncio.Transport) -> None:
        self.leave(transport)
        transport.abort()


class BoundedConnection(HttpToolsProtocol):
    def __init__(self, doorstep: Doorstep, **options: Any) -> None:
        super().__init__(**options)
        self._doorstep = doorstep
        self._gathered = 0
        """Since the parser last handed anything on. So a body's trailers count too."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._doorstep.enter(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._doorstep.leave(self.transport)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > limits.GATEWAY_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(_REFUSAL)

    def on_headers_complete(self) -> None:
        self._gathered = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if not self.cycle.response_complete:  # A refusal may have gone out ahead of the body.
            self._doorstep.leave(self.transport)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # This is the newest request, which may have been queued behind the one that is answered.
        if (self.cycle.response_complete or self.cycle.more_body) and self in self.connections:
            self._doorstep.enter(self.transport)
