"""The executor's end of the fork server."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from perdure_contracts.worker import INTERPRETER_ENVIRONMENT
from perdure_executor.worker.orders import FORK, KILL, ORDER, REPORT

log = logging.getLogger(__name__)

_INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")


@dataclass
class Fork:
    number: int
    connection: socket.socket
    output: int
    """The read end of the worker's raw standard output and error."""
    on_exit: Callable[[int | None], None]
    """Given the exit status, or nothing if the worker went with the fork server."""
    pid: int | None = None


class ForkServer:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._reports = bytearray()
        self._forks: dict[int, Fork] = {}
        self._count = 0
        self.has_started = asyncio.Event()
        """Set once the first fork server can fork without delay, or has died."""

    def launch(self) -> socket.socket:
        """This much needs no event loop."""
        if self._control is None:
            self._control, theirs = socket.socketpair()
            environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "perdure_executor.worker", str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=environment | INTERPRETER_ENVIRONMENT,
                    cwd="/",
                    start_new_session=True,
                )
        return self._control

    def start(self) -> socket.socket:
        control = self.launch()
        asyncio.get_running_loop().add_reader(control, self._read)
        return control

    def fork(self, on_exit: Callable[[int | None], None]) -> Fork:
        self._count += 1
        ours, theirs = socket.socketpair()
        output, input_ = os.pipe()
        fork = self._forks[self._count] = Fork(self._count, ours, output, on_exit)
        self._order(FORK, fork, [theirs.fileno(), input_])
        theirs.close()
        os.close(input_)
        return fork

    def kill(self, fork: Fork) -> None:
        if fork.number in self._forks:
            self._order(KILL, fork, [])

    def close(self) -> None:
        """End the fork server, and with it every worker."""
        if self._control and self._process:
            asyncio.get_running_loop().remove_reader(self._control)
            self._control.close()
            self._process.wait()
        self._control = None
        self._reports.clear()
        while self._forks:
            self._forks.popitem()[1].on_exit(None)

    def _order(self, order: bytes, fork: Fork, descriptors: list[int]) -> None:
        try:
            control = self._control or self.start()
            socket.send_fds(control, [ORDER.pack(order, fork.number)], descriptors)
        except ConnectionError:
            log.debug("The fork server is gone, which `_read` is about to find")

    def _read(self) -> None:
        assert self._control
        try:
            data = self._control.recv(1 << 16)
        except ConnectionError:
            data = b""
        self.has_started.set()
        if not data:
            log.error("The fork server died, and its workers with it")
            self.close()
        self._reports += data
        while len(self._reports) >= REPORT.size:
            number, pid, ended, status = REPORT.unpack_from(self._reports)
            del self._reports[: REPORT.size]
            if ended:
                self._forks.pop(number).on_exit(status)
            elif number:
                self._forks[number].pid = pid
