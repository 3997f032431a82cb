"""The stdio transport's framing: one message a line."""

import asyncio
import contextlib
import os
import socket
import stat
import sys
import threading
from collections.abc import AsyncIterator
from functools import partial
from typing import BinaryIO, NamedTuple

from perdure_contracts import limits
from perdure_contracts.crowding import is_crowded

LONGEST = limits.MCP_MESSAGE_BYTES + len(b"\r")
_END_BYTES = 200


class Overlong(NamedTuple):
    """All that is kept of a line past a limit. Its id is usually at one end or the other."""

    head: bytes
    tail: bytes


async def lines(reader: asyncio.StreamReader) -> AsyncIterator[bytes | Overlong]:
    head = tail = b""
    while not reader.at_eof():
        try:
            line = await reader.readuntil(b"\n")
        except asyncio.IncompleteReadError as end:
            line = end.partial
        except asyncio.LimitOverrunError as overrun:
            piece = await reader.readexactly(overrun.consumed)
            head, tail = head or piece[:_END_BYTES], piece[-_END_BYTES:]
            continue
        except ConnectionError:
            return
        if head:
            yield Overlong(head, (tail + line[-_END_BYTES:])[-_END_BYTES:])
            head = b""
        elif is_crowded(line):
            yield Overlong(line[:_END_BYTES], line[-_END_BYTES:])
        elif line and not line.isspace():
            # In JSON it is spacing, but Python's readers would begin another message there.
            yield line.removesuffix(b"\n").removesuffix(b"\r").replace(b"\r", b" ")


@contextlib.asynccontextmanager
async def standard_streams() -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """Takes them for the protocol. Whatever else the process prints goes to standard error."""
    source, sink = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    os.dup2(2, 1)
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(LONGEST)
    reading = partial(asyncio.StreamReaderProtocol, reader)
    writing = partial(asyncio.StreamReaderProtocol, asyncio.StreamReader())
    copying = None
    if _can_be_awaited(source, sink):
        inward, _ = await loop.connect_read_pipe(reading, source)
        outward, protocol = await loop.connect_write_pipe(writing, sink)
    else:
        ours, theirs = socket.socketpair()
        threading.Thread(target=_copy_in, args=(source, theirs), daemon=True).start()
        copying = threading.Thread(target=_copy_out, args=(theirs, sink), daemon=True)
        copying.start()
        outward, protocol = await loop.create_connection(reading, sock=ours)
        inward = outward
    writer = asyncio.StreamWriter(outward, protocol, None, loop)
    try:
        yield reader, writer
    finally:
        inward.close()
        writer.close()
    with contextlib.suppress(ConnectionError):
        await writer.wait_closed()
    if copying:
        await asyncio.to_thread(copying.join, limits.MCP_FINISH_SECONDS)


def _can_be_awaited(*files: BinaryIO) -> bool:
    """An event loop cannot wait on a file or a Windows pipe, and would spoil a terminal.

    Nor may the two be one socket, since uvloop reads from a socket that it writes to.
    """
    found = [os.fstat(file.fileno()) for file in files]
    are_streams = all(stat.S_ISFIFO(each.st_mode) or stat.S_ISSOCK(each.st_mode) for each in found)
    return sys.platform != "win32" and are_streams and not os.path.samestat(*found)


def _copy_in(source: BinaryIO, link: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.read(limits.INLINE_BYTES):
            link.sendall(data)
        link.shutdown(socket.SHUT_WR)


def _copy_out(link: socket.socket, sink: BinaryIO) -> None:
    with contextlib.suppress(OSError), open(sink.fileno(), "wb", closefd=False) as whole:
        while data := link.recv(limits.INLINE_BYTES):
            whole.write(data)
            whole.flush()
