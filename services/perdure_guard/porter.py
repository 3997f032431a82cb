"""Keeps the guard's HTTP port open while no daemon does, and starts one for whoever calls.

A hook can start the daemon, and a client with only a URL cannot. So a daemon that has routes
leaves its listening socket with this small process, and each later daemon fetches it at the door,
a Unix socket. A caller waits in the socket's backlog meanwhile. Standard library only.
"""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import time

from perdure_contracts import limits
from perdure_guard import starting
from perdure_guard.home import GuardHome

DOOR = os.path.join("guard", "porter.sock")
"""From perdure's home, where both processes run, since a socket's path must be short."""

_LOOK_SECONDS = 0.5


def dismiss(home: GuardHome) -> None:
    """It ends as soon as no daemon has the port."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(os.path.join(home.root, DOOR))


class Porter:
    def __init__(self, home: GuardHome, listener: socket.socket, door: socket.socket) -> None:
        self._home = home
        self._listener = listener
        self._door = door
        self._door_path = os.path.join(home.root, DOOR)
        self._daemon: subprocess.Popen[bytes] | None = None
        self._summoned_at: float | None = None

    def keep(self) -> None:
        """Until its door is gone, as when it is dismissed or the home is deleted or moved."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            ours = os.stat(self._door_path)
            while True:
                watched = [self._door] if self._summoned_at else [self._door, self._listener]
                ready, _, _ = select.select(watched, [], [], _LOOK_SECONDS)
                # After the wait, or a late caller would start a guard that was just stopped.
                if not os.path.samestat(ours, os.stat(self._door_path)):
                    return
                self._attend(ready)

    def _attend(self, ready: list[socket.socket]) -> None:
        has_ended = self._daemon is None or self._daemon.poll() is not None
        if self._door in ready:
            self._summoned_at = None
            self._lend()
        elif ready:
            self._summon()
        elif self._summoned_at:
            is_late = time.monotonic() - self._summoned_at > limits.PROCESS_START_SECONDS
            is_gone = has_ended and not starting.is_running(self._home)
            if is_late or (is_gone and self._daemon):
                self._turn_away()
            elif is_gone:
                self._summon()  # A command had the daemon's lock.

    def _lend(self) -> None:
        """Returns when that daemon has ended."""
        with contextlib.suppress(OSError), self._door.accept()[0] as line:
            socket.send_fds(line, [b"."], [self._listener.fileno()])
            line.recv(1)

    def _summon(self) -> None:
        self._summoned_at = time.monotonic()
        try:
            self._daemon = starting.start(self._home)
        except OSError:
            self._turn_away()

    def _turn_away(self) -> None:
        """In a form that clients of MCP and of each provider's API all show."""
        self._summoned_at = None
        text = f"perdure: The guard is down, and did not start. {self._home.log} says why."
        error = {"code": -32603, "message": text}
        body = json.dumps({"jsonrpc": "2.0", "id": None, "error": error}).encode()
        head = b"HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\n"
        answer = b"%bconnection: close\r\ncontent-length: %d\r\n\r\n%b" % (head, len(body), body)
        self._listener.setblocking(False)
        with contextlib.suppress(OSError), self._listener.accept()[0] as caller:
            caller.settimeout(_LOOK_SECONDS)
            caller.sendall(answer)
            # To close with the request unread would reset the connection, and lose the answer.
            until = time.monotonic() + _LOOK_SECONDS
            while time.monotonic() < until and caller.recv(limits.INLINE_BYTES):
                pass


if __name__ == "__main__":
    Porter(GuardHome(), *(socket.socket(fileno=int(number)) for number in sys.argv[1:])).keep()
