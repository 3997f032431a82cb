"""The daemon's side of the `porter`, with whom its port outlives it."""

import asyncio
import contextlib
import logging
import os
import socket
import subprocess
import sys

from perdure_contracts import limits
from perdure_guard import porter
from perdure_guard.home import GuardHome

_log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5


class Keeping:
    """Only for the daemon, which runs in perdure's home."""

    def __init__(self, home: GuardHome) -> None:
        self._home = home
        self._line: socket.socket | None = None
        """Each side learns by it that the other has ended."""

    async def fetch(self, port: int) -> socket.socket | None:
        """The socket that an earlier daemon left. While a porter has it, there is no other way."""
        with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as unless_kept:
            line = unless_kept.enter_context(_knock())
            await readable(line)
            _, [descriptor], _, _ = socket.recv_fds(line, 1, 1)
            listener = socket.socket(
                socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, descriptor
            )
            unless_kept.enter_context(listener).set_inheritable(False)
            if listener.getsockname()[1] == port:
                unless_kept.pop_all()
                self._line = line
                return listener
            porter.dismiss(self._home)
        return None

    async def keep(self, listener: socket.socket) -> None:
        """Sees to it that there is a porter, once there is a route."""
        try:
            while True:
                if self._line is None and os.access(self._home.file("routes"), os.F_OK):
                    self._line = self._hire(listener)
                if self._line:
                    # Never closed from here, or the porter would answer for a daemon that lives.
                    await _until_closed(self._line)
                    self._line.close()
                    self._line = None
                await asyncio.sleep(_LOOK_SECONDS)
        except OSError as error:
            _log.error("The guard's port will close when this daemon ends: %s", error)

    def _hire(self, listener: socket.socket) -> socket.socket:
        porter.dismiss(self._home)
        with socket.socket(socket.AF_UNIX) as door:
            door.bind(porter.DOOR)
            door.listen()
            line, given = _knock(), (listener.fileno(), door.fileno())
            subprocess.Popen(
                [sys.executable, "-E", "-P", "-m", porter.__name__, *map(str, given)],
                stdin=subprocess.DEVNULL,
                pass_fds=given,
                env=os.environ | {"PERDURE_HOME": self._home.root},
                start_new_session=True,
            )
        return line


async def readable(link: socket.socket) -> None:
    loop, called = asyncio.get_running_loop(), asyncio.Event()
    # Windows' event loop cannot watch a socket without reading it.
    with contextlib.suppress(NotImplementedError):
        loop.add_reader(link, called.set)
        try:
            await called.wait()
        finally:
            loop.remove_reader(link)


def _knock() -> socket.socket:
    line = socket.socket(socket.AF_UNIX)
    try:
        line.settimeout(limits.GUARD_SILENCE_SECONDS)
        line.connect(porter.DOOR)
    except OSError:
        line.close()
        raise
    return line


async def _until_closed(line: socket.socket) -> None:
    line.setblocking(False)
    with contextlib.suppress(ConnectionError):
        while await asyncio.get_running_loop().sock_recv(line, 1):
            pass
