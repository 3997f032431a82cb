"""The relay between a client on standard input and output, and the server behind it."""

import asyncio
import contextlib
import json
import re
import signal
import sys
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Protocol

from perdure_contracts import limits, mcp
from perdure_contracts.mcp import Json
from perdure_guard.mcp import messages
from perdure_guard.mcp.lines import Overlong, lines, standard_streams
from perdure_guard.mcp.messages import TOO_LARGE
from perdure_guard.mcp.order import InOrder
from perdure_guard.mcp.relay import Passed, Relay, Stopped

_ID = rb'"id"\s*:\s*(-?[1-9]\d{0,29}|0|"[ !#-\[\]-~]*")\s*'
_LEADING_ID = re.compile(rb'\s*\{(?:\s*"\w+"\s*:\s*"[^"]*"\s*,)*\s*' + _ID + b",")
_TRAILING_ID = re.compile(rb",\s*" + _ID + rb'(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$')


class Down(Exception):
    """The server cannot be reached. The text is for the client."""


class Server(Protocol):
    async def ready(self, body: list[Json]) -> None:
        """Return when it can take these messages, or raise `Down`."""

    def write(self, line: bytes, body: list[Json]) -> None: ...

    async def drain(self) -> None: ...

    async def stop(self, patience: float) -> None:
        """Its input has ended. It has `patience` seconds to finish."""


class Bridge:
    """A server has its messages delivered, and calls `lose` if it ends."""

    def __init__(self, relay: Relay, client: asyncio.StreamWriter) -> None:
        self._relay = relay
        self._client = client
        self._upward: set[asyncio.Task[None]] = set()
        self._downward: set[asyncio.Task[None]] = set()

    async def run(self, reader: asyncio.StreamReader, server: Server) -> None:
        """Until the client's input ends, and what it asked for is answered."""
        patience: float = 0
        try:
            forward = partial(self._forward, server)
            await InOrder(lines(reader), forward, server.drain, self._upward).run()
            await _finish(self._upward)
            patience = limits.MCP_START_SECONDS if self._relay.sent() else limits.MCP_STOP_SECONDS
        finally:
            for task in self._upward:
                task.cancel()
            await server.stop(patience)
        await _finish(self._downward)

    async def _forward(self, server: Server, line: bytes | Overlong) -> None:
        if isinstance(line, Overlong):
            fault = messages.invalid(f"The message {TOO_LARGE}. Send less.")
            self._tell(fault.answer({"id": _id_of(line)}))
            await self._relay.note_unchecked(str(fault))
            return
        match await self._relay.from_client(line):
            case Stopped(answer):
                self._tell(answer)
            case Passed(body, opened) as passed:
                try:
                    await server.ready(messages.each(body))
                except Down as down:
                    self._tell(self._relay.fail(passed, str(down)))
                    return
                for request in opened:
                    request.is_sent = True
                server.write(line, messages.each(body))

    async def deliver(self, line: bytes) -> None:
        await self._pass_down(line)
        await self._drain()

    async def deliver_all(self, output: AsyncIterator[bytes | Overlong]) -> None:
        await InOrder(output, self._pass_down, self._drain, self._downward).run()

    async def _drain(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._client.drain()

    async def _pass_down(self, line: bytes | Overlong) -> None:
        if isinstance(line, Overlong):
            self._refuse_overlong(line)
        elif (screened := await self._relay.from_server(line)) is not None:
            self._write(screened)
        else:
            # Most likely a line of its log, which some servers print here by mistake.
            print(line[: limits.NOTE_CHARS].decode(errors="replace"), file=sys.stderr)

    def _refuse_overlong(self, line: Overlong) -> None:
        reason = f"The server's answer {TOO_LARGE}. Ask for less."
        key = messages.key_of(_id_of(line))
        for request in self._relay.sent():
            if messages.key_of(request.request["id"]) == key and b'"method"' not in line.head:
                self._tell(self._relay.fail(Passed(request.request, [request]), reason))
        print(f"A message from the server {TOO_LARGE}, and was dropped.", file=sys.stderr)

    def lose(self, reason: str) -> None:
        for message in self._relay.lose_server(reason):
            self._tell(message)

    def _tell(self, answer: Json | list[Json] | None) -> None:
        if answer is not None:
            self._write(mcp.encode(answer))

    def _write(self, line: bytes) -> None:
        if not self._client.is_closing():
            self._client.write(line + b"\n")


async def serve(relay: Relay, server_for: Callable[[Bridge], Server]) -> None:
    serving = asyncio.current_task()
    assert serving
    for number in (signal.SIGTERM, signal.SIGINT) if sys.platform != "win32" else ():
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        async with standard_streams() as (reader, writer):
            bridge = Bridge(relay, writer)
            await bridge.run(reader, server_for(bridge))


async def _finish(going: set[asyncio.Task[None]]) -> None:
    if going:
        await asyncio.wait(going, timeout=limits.MCP_FINISH_SECONDS)


def _id_of(line: Overlong) -> object:
    found = _LEADING_ID.match(line.head) or _TRAILING_ID.search(line.tail)
    return json.loads(found[1]) if found else None
