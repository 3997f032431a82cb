"""One program of the stack: how it is started, found ready, and stopped."""

import abc
import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from perdure_cli.stack import files
from perdure_cli.stack.ports import LOOPBACK
from perdure_cli.stack.processes import Process, kill_trees, writing_to
from perdure_cli.stack.waiting import wait_for
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

# The rest of the caller's environment is full of others' secrets, and of settings such as PGPORT.
_INHERITED = ("PATH", "HOME", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH")


class Site(NamedTuple):
    """Where a program runs."""

    host: str = LOOPBACK
    """The address that it listens on."""
    launcher: tuple[str, ...] = ()
    """What to put before its command. That must exec it, so that the pid stays the program's."""


HERE = Site()


class Child(Protocol):
    """A process that was started for a program."""

    pid: int

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...


class StartFailed(Refusal):
    def __init__(self, program: "Program", what: str) -> None:
        super().__init__(Code.UNAVAILABLE, f"{program.name} {what}. {files.tail(program.log)}")


class Program(abc.ABC):
    stop_signal = signal.SIGTERM

    def __init__(self, role: str, port: int, log: Path, site: Site = HERE) -> None:
        self.role = role
        self.site = site
        self.port = port
        self.log = log
        self.process: Process | None = None
        """The latest one, which may have died since."""
        self._child: Child | None = None

    @property
    def name(self) -> str:
        return self.log.stem

    @abc.abstractmethod
    def _launch(self) -> Child:
        """Prepare its files, and spawn it."""

    @abc.abstractmethod
    def is_ready(self) -> bool: ...

    def start(self) -> None:
        """Start it, in place of whatever is left of its last run, and wait until it is ready."""
        self.kill()
        child = self._child = self._launch()
        self.process = Process.of(self.role, child.pid)
        limit = limits.PROCESS_START_SECONDS
        if not wait_for(lambda: child.poll() is not None or self.is_ready(), limit):
            self.kill()
            raise StartFailed(self, f"was not ready after {limit} s")
        if (status := child.poll()) is not None:
            raise StartFailed(self, f"{describe_exit(status)} while it started")

    def wait(self) -> int:
        assert self._child
        return self._child.wait()

    def stop(self) -> None:
        """Ask it to stop, and kill it if it does not."""
        if self.process:
            self.process.stop(self.stop_signal, limits.PROCESS_STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """SIGKILL it and its descendants, and wait until they are gone."""
        child = self._child
        kill_trees([*filter(None, [self.process]), *writing_to(self.log, self.role)])
        if child:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(limits.PROCESS_STOP_SECONDS)

    def _spawn(
        self, command: Sequence[str | Path], env: Mapping[str, str], stdin: int = subprocess.DEVNULL
    ) -> subprocess.Popen[bytes]:
        with files.open_private(self.log) as log:
            return subprocess.Popen(
                [*self.site.launcher, *command],
                env={**inherited_environment(), **env},
                cwd="/",
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def inherited_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
