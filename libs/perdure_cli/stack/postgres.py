"""PostgreSQL. It holds only projections, so data that it cannot open is replaced, not mourned."""

import functools
import logging
import shutil
import signal
import subprocess
from pathlib import Path

from perdure_cli.servers import Binary
from perdure_cli.stack import unprivileged
from perdure_cli.stack.ports import LOOPBACK, is_free
from perdure_cli.stack.program import Program, StartFailed, describe_exit

log = logging.getLogger(__name__)

_SETTINGS = {
    "listen_addresses": LOOPBACK,
    # A socket's path may have only 107 bytes, and a home's may have more.
    "unix_socket_directories": "",
    "shared_buffers": "32MB",
    "max_wal_size": "256MB",
    "min_wal_size": "32MB",
    # Files in the data folder, where the default would leave some in /dev/shm after a SIGKILL.
    "dynamic_shared_memory_type": "mmap",
    "jit": "off",
    "timezone": "UTC",
}

# With the first, search ignores case in every script. The second is on every machine.
_LOCALES = ("C.UTF-8", "C")


class Postgres(Program):
    user = "perdure"
    stop_signal = signal.SIGINT  # On SIGTERM it would wait for its clients to leave.
    settings = tuple(f"--{name}={value}" for name, value in _SETTINGS.items())

    def __init__(self, binary: Binary, folder: Path, port: int, password: str, log: Path) -> None:
        super().__init__("postgres", port, log)
        self.folder = folder
        self.password = password
        self._binary = binary
        self._data = folder / "data"
        self._lock_file = self._data / "postmaster.pid"

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{self.user}:{self.password}@{LOOPBACK}:{self.port}/{database}"

    def is_ready(self) -> bool:
        # Its last line is the server's state, which pg_ctl waits for in the same way.
        try:
            return self._lock_file.read_bytes().split()[-1:] == [b"ready"]
        except OSError:
            return False

    def start(self) -> None:
        had_data = self._data.exists()
        try:
            super().start()
        except StartFailed:
            if not (had_data and self._gave_up() and is_free(self.port)):
                raise
            log.warning("PostgreSQL cannot open %s, so it starts with no data", self._data)
            unusable = self.folder / "unusable"
            shutil.rmtree(unusable, ignore_errors=True)
            self._data.rename(unusable)
            super().start()

    def _gave_up(self) -> bool:
        """Whether it ended of its own accord. To be stopped or killed says nothing of its data."""
        return self.wait() not in (0, -signal.SIGKILL, -signal.SIGTERM, -self.stop_signal)

    @functools.cached_property
    def _prefix(self) -> list[str]:
        return unprivileged.command_prefix(self._binary.path, self.folder)

    def _launch(self) -> subprocess.Popen[bytes]:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if not self._data.exists():
            self._create_data()
        # The last run's processes are gone. PostgreSQL would take a zombie or a reused pid for one.
        self._lock_file.unlink(missing_ok=True)
        command = [*self._prefix, str(self._binary.path), "-D", str(self._data)]
        return self._spawn([*command, f"--port={self.port}", *self.settings], self._binary.env)

    def _create_data(self) -> None:
        draft = self.folder / "draft"
        for locale in _LOCALES:
            shutil.rmtree(draft, ignore_errors=True)
            if (status := self._initdb(draft, locale)) == 0:
                draft.rename(self._data)
                return
            if status < 0:
                break
        raise StartFailed(self, f"has no data: initdb {describe_exit(status)}")

    def _initdb(self, folder: Path, locale: str) -> int:
        command = [
            *self._prefix,
            str(self._binary.path.with_name("initdb")),
            f"--pgdata={folder}",
            f"--username={self.user}",
            "--pwfile=/dev/stdin",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            f"--locale={locale}",
            "--no-sync",
            "--no-instructions",
        ]
        # Given a zone, it does not search every zone's file for the machine's own.
        env = {**self._binary.env, "LANG": "C", "TZ": "UTC"}
        initdb = self._spawn(command, env, stdin=subprocess.PIPE)
        initdb.communicate(f"{self.password}\n".encode())
        return initdb.returncode
