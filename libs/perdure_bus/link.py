"""Noticing that a connection to NATS broke, and so that messages may have been lost with it.

NATS drops what a dead node was passing on. An asker whose own node lives would never know, and
would wait out its whole time limit. So a service that has reconnected says so to all the others.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from weakref import WeakKeyDictionary

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import ConnectionReconnectingError

from perdure_contracts.endpoints import RECONNECTED

_LOOK_SECONDS = 0.2

_waits: WeakKeyDictionary[Client, set[asyncio.Timeout]] = WeakKeyDictionary()


@contextlib.asynccontextmanager
async def unbroken(nats: Client) -> AsyncIterator[None]:
    """End the block with a passing error once its request or its reply may have been lost."""
    if nats.is_reconnecting:
        raise ConnectionReconnectingError
    waits = _waits.setdefault(nats, set())
    async with asyncio.timeout(None) as wait:
        waits.add(wait)
        try:
            yield
        finally:
            waits.discard(wait)


async def watch(nats: Client) -> None:
    """Return only if the connection is closed for good, as nats-py does after some errors."""

    async def on_reconnected(_: Msg) -> None:
        _end_waits(nats)

    reconnects = nats.stats["reconnects"]
    await nats.subscribe(RECONNECTED, cb=on_reconnected)
    while not nats.is_closed:
        if not nats.is_connected:
            _end_waits(nats)
            _drop_unsent(nats)
        elif reconnects != (reconnects := nats.stats["reconnects"]):
            await nats.publish(RECONNECTED)  # It comes back to us as well.
        else:
            await asyncio.wait([nats._connection_lost()])
        await asyncio.sleep(_LOOK_SECONDS)


def _end_waits(nats: Client) -> None:
    for wait in _waits.get(nats, ()):
        if not wait.expired():
            wait.reschedule(0)


def _drop_unsent(nats: Client) -> None:
    """nats-py tries no other server until the last has taken all its bytes. A frozen one won't."""
    writer: asyncio.StreamWriter | None = getattr(nats._transport, "_io_writer", None)
    if writer and writer.is_closing() and (held := writer.get_extra_info("socket")):
        # Not `abort`, which uvloop ignores on a transport that is closing.
        with contextlib.suppress(OSError), socket.socket(fileno=socket.dup(held.fileno())) as same:
            same.shutdown(socket.SHUT_RDWR)
