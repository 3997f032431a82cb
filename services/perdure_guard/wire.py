"""How the daemon is asked, and a blocking client that is quick to import.

A frame is the line `VERSION ID KIND LENGTH` and then that many bytes. A connection carries any
number of requests at once, and an answer has its request's id. Closing it cancels them.

Where there can be no Unix socket, as on Windows or under a long path, the daemon listens on a
loopback port. Both sides then begin by showing a secret from the guard's folder.
"""

import _socket
import time

from perdure_guard.home import GuardHome

VERSION = 1

CANCEL = "cancel"
"""From the client: the request with this id no longer needs an answer."""
OK = "ok"
REFUSED = "refused"
"""Its body is text for a person."""
WORKING = "working"
"""Sent every second until the answer, so that a held call can be told from a frozen daemon."""

_CHUNK = 1 << 16


class Refused(OSError):
    """The daemon has answered that it could not do what was asked."""


def frame(number: int, kind: str, body: bytes = b"") -> bytes:
    return b"%d %d %b %d\n%b" % (VERSION, number, kind.encode(), len(body), body)


def read_head(line: bytes) -> tuple[int, str, int]:
    """The id, the kind and the length."""
    match line.split():
        case [b"1", number, kind, length] if number.isdigit() and length.isdigit():
            return int(number), kind.decode("ascii", "replace"), int(length)
    raise ConnectionError("The other side has hung up, or is another release of perdure.")


def connect(home: GuardHome, seconds: float) -> _socket.socket:
    try:
        with open(home.port, "rb") as file:
            port, ours, theirs = file.read().split()
    except FileNotFoundError:
        if not hasattr(_socket, "AF_UNIX"):
            raise
        link, address, ours, theirs = _socket.socket(_socket.AF_UNIX), home.socket, b"", b""
    else:
        link, address = _socket.socket(), ("127.0.0.1", int(port))  # type: ignore[assignment]
    try:
        link.settimeout(seconds)
        link.connect(address)
        if ours:
            link.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            link.sendall(ours + b"\n")
            if link.recv(len(theirs)) != theirs:
                raise ConnectionError("Another program has the guard's port.")
    except OSError:
        link.close()
        raise
    return link


def ask(
    home: GuardHome, kind: str, body: bytes, seconds: float, until: float = float("inf")
) -> bytes:
    """Raises an `OSError` if the daemon is down, refuses, or is silent for `seconds`.

    It does so too if the daemon is still at work at `until`, on the monotonic clock.
    """
    link = connect(home, seconds)
    try:
        link.sendall(frame(0, kind, body))
        answer, received = WORKING, bytearray()
        while answer == WORKING:
            if (left := until - time.monotonic()) <= 0:
                raise TimeoutError("The guard's daemon has taken too long.")
            link.settimeout(min(seconds, left))
            while b"\n" not in received:
                received += _receive(link)
            start = received.index(b"\n") + 1
            _, answer, length = read_head(bytes(received[:start]))
            while len(received) < start + length:
                received += _receive(link)
            body = bytes(received[start : start + length])
            del received[: start + length]
    finally:
        link.close()
    if answer != OK:
        raise Refused(body.decode(errors="replace"))
    return body


def _receive(link: _socket.socket) -> bytes:
    if chunk := link.recv(_CHUNK):
        return chunk
    raise ConnectionError("The guard's daemon has hung up.")
