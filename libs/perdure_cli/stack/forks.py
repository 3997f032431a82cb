"""Starting services through `perdure_bus.forkserver`, which saves each most of its start-up."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from perdure_cli.stack import files
from perdure_cli.stack.processes import Process
from perdure_cli.stack.program import inherited_environment
from perdure_cli.stack.waiting import wait_for
from perdure_contracts import limits


def python_command(module: str) -> list[str]:
    # -P keeps the working folder off sys.path, where a user's nats.py would shadow the real one.
    return [sys.executable, "-P", "-m", module]


class Fork:
    """A forked service. As much of `subprocess.Popen` as `Program` uses."""

    def __init__(self, pid: int, reports: BinaryIO) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._process = Process.of("fork", pid)
        self._listener = threading.Thread(target=self._listen, args=(reports,), daemon=True)
        self._listener.start()

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        self._listener.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout or 0)
        return self.returncode

    def _listen(self, reports: BinaryIO) -> None:
        with reports, contextlib.suppress(ConnectionError, ValueError):
            self.returncode = int(reports.readline())
            return
        # The fork server is gone. The service runs on, and nobody will learn how it ends.
        wait_for(lambda: not (self._process and self._process.is_alive()))
        self.returncode = -signal.SIGKILL


class Forks(contextlib.ExitStack):
    """Its fork servers start when they are first needed, and end when it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._controls: dict[frozenset[tuple[str, str]], socket.socket] = {}

    def fork(self, module: str, env: Mapping[str, str], log: Path) -> Fork | None:
        """Nothing, if the fork server has died or does not answer."""
        ours, theirs = socket.socketpair()
        with ours, theirs, files.open_private(log) as output, contextlib.ExitStack() as failing:
            reports = failing.enter_context(ours.makefile("rb"))
            try:
                socket.send_fds(self._control(env), [b"f"], [theirs.fileno(), output.fileno()])
                theirs.close()
                ours.settimeout(limits.PROCESS_START_SECONDS)
                pid = int(reports.readline())
                ours.settimeout(None)
                ours.sendall(json.dumps([module, dict(env)]).encode() + b"\n")
            except (ConnectionError, TimeoutError, ValueError):
                return None
            failing.pop_all()
        return Fork(pid, reports)

    def _control(self, env: Mapping[str, str]) -> socket.socket:
        # An interpreter reads these as it starts, so each set of them has a server of its own.
        early = {name: value for name, value in env.items() if name.startswith("PYTHON")}
        with self._lock:
            if (key := frozenset(early.items())) not in self._controls:
                self._controls[key] = self._start(early)
            return self._controls[key]

    def _start(self, env: Mapping[str, str]) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            server = subprocess.Popen(
                [*python_command("perdure_bus.forkserver"), str(theirs.fileno())],
                env={**inherited_environment(), **env},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.callback(server.wait)
        self.callback(server.kill)
        return self.enter_context(ours)
