"""The daemon's side of the wire."""

import asyncio
import contextlib
import hmac
import logging
import os
import secrets
import select
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_guard import wire
from perdure_guard.home import PRIVATE_FILE, GuardHome

log = logging.getLogger(__name__)

Answer = Callable[[str, bytes], Awaitable[bytes]]

_SOCKET_PATH_BYTES = 103  # On macOS. Linux allows four more.
_WORKING_SECONDS = 1


@contextlib.asynccontextmanager
async def listen(home: GuardHome, answer: Answer) -> AsyncIterator[None]:
    """Only for the process that holds the daemon's lock."""
    _remove_address(home)
    if hasattr(socket, "AF_UNIX") and len(os.fsencode(home.socket)) <= _SOCKET_PATH_BYTES:
        serve = partial(_serve, answer, None)
        server = await asyncio.start_unix_server(serve, home.socket, backlog=socket.SOMAXCONN)
        os.chmod(home.socket, PRIVATE_FILE)
    else:
        theirs, ours = secrets.token_hex(32).encode(), secrets.token_hex(32).encode()
        serve = partial(_serve, answer, (theirs, ours))
        server = await asyncio.start_server(serve, "127.0.0.1", 0)
        home.write(home.port, b"%d %b %b" % (server.sockets[0].getsockname()[1], theirs, ours))
    try:
        yield
    finally:
        server.close()
        _remove_address(home)


def _remove_address(home: GuardHome) -> None:
    for path in (home.socket, home.port):
        Path(path).unlink(missing_ok=True)


async def _serve(
    answer: Answer,
    greetings: tuple[bytes, bytes] | None,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    requests: dict[int, asyncio.Task[None]] = {}
    try:
        if greetings:
            shown = await asyncio.wait_for(reader.readline(), limits.GUARD_SILENCE_SECONDS)
            if not hmac.compare_digest(shown.strip(), greetings[0]):
                return
            writer.write(greetings[1])
        while True:
            number, kind, length = wire.read_head(await reader.readline())
            if length > limits.GUARD_FRAME_BYTES or len(requests) >= limits.REQUESTS_IN_FLIGHT:
                return
            body = await reader.readexactly(length)
            if _has_hung_up(writer):
                return  # A hook that found us frozen has judged and recorded its call by itself.
            if kind != wire.CANCEL:
                task = asyncio.create_task(_reply(answer, number, kind, body, writer))
                requests[number] = task
                task.add_done_callback(partial(requests.pop, number))
            elif number in requests:
                requests[number].cancel()
    except (OSError, EOFError, ValueError, asyncio.CancelledError):
        pass  # The client has gone, or the daemon is stopping.
    finally:
        for task in requests.values():
            task.cancel()
        writer.close()


def _has_hung_up(writer: asyncio.StreamWriter) -> bool:
    """The reader would say so only after the request has been taken up. Windows cannot tell."""
    if writer.is_closing() or not hasattr(select, "poll"):
        return writer.is_closing()
    ends = select.poll()
    ends.register(writer.get_extra_info("socket"), getattr(select, "POLLRDHUP", select.POLLHUP))
    return bool(ends.poll(0))


async def _reply(
    answer: Answer, number: int, kind: str, body: bytes, writer: asyncio.StreamWriter
) -> None:
    def send(kind: str, body: bytes = b"") -> None:
        if not writer.is_closing():
            writer.write(wire.frame(number, kind, body))

    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def still_working() -> None:
        nonlocal timer
        send(wire.WORKING)
        timer = loop.call_later(_WORKING_SECONDS, still_working)

    timer = loop.call_later(_WORKING_SECONDS, still_working)
    try:
        send(wire.OK, await answer(kind, body))
    except Refusal as refusal:
        send(wire.REFUSED, refusal.detail.encode(errors="replace"))
    except Exception as error:  # noqa: BLE001
        # Without the error's own text, which may quote the call.
        log.error("A %r request failed with %s.", kind, type(error).__name__)
        send(wire.REFUSED, f"The guard's daemon has a fault ({type(error).__name__}).".encode())
    finally:
        timer.cancel()
