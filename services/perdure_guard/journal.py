"""Lines that any process appends, in one order, and that one process takes away.

A line is in the system's hands when `append` returns, so it outlives any process. It is not synced.
Writers share a lock on the open file, and the taker renames it and then waits for that lock. On
Windows, which has no such lock, a file that is open cannot be renamed.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

import tenacity

from perdure_contracts import limits
from perdure_guard import locks
from perdure_guard.home import PRIVATE_FILE

if sys.platform != "win32":
    import fcntl

_patiently = tenacity.retry(
    retry=tenacity.retry_if_exception_type(BlockingIOError),
    wait=tenacity.wait_exponential(0.001, 0.1),
    stop=tenacity.stop_after_delay(limits.GUARD_SILENCE_SECONDS),
    reraise=True,
)
_APPENDING = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class Journal:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._open = os.path.join(folder, "journal")

    def append(self, line: bytes) -> None:
        # The line's end comes first, so that what a full disk has cut short spoils no other.
        while not self._appended(b"\n" + line):
            pass

    def has_lines(self) -> bool:
        return bool(self._names())

    def take(self) -> Iterator[list[bytes]]:
        """Oldest first, a file's worth at a time. Each is deleted when the next is asked for."""
        for name in _patiently(self._close)():
            if (path := os.path.join(self._folder, name)) != self._open:
                yield [line for line in _patiently(_when_written)(path).split(b"\n") if line]
                os.unlink(path)

    def _appended(self, data: bytes) -> bool:
        """False if the file was renamed before we had its lock."""
        descriptor = os.open(self._open, _APPENDING, PRIVATE_FILE)
        try:
            if sys.platform != "win32":
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            opened = os.fstat(descriptor)
            if opened.st_ino != os.stat(self._open).st_ino:
                return False
            if os.write(descriptor, data) < len(data):
                raise OSError(f"{self._folder} has no room")
        except FileNotFoundError:
            return False
        finally:
            os.close(descriptor)
        if opened.st_size > limits.RECORD_SEGMENT_BYTES:
            with contextlib.suppress(OSError):  # Another is at it, or the next writer will be.
                self._close()
        return True

    def _close(self) -> list[str]:
        """Give the open file a name after the others, whatever the clock says. Returns them all."""
        with locks.trying(f"{self._folder}.lock") as is_ours:
            if not is_ours:
                raise BlockingIOError(f"another process is holding {self._folder}.lock")
            taken = [int(name[:20]) + 1 for name in self._names() if name[:20].isdecimal()]
            closed = os.path.join(self._folder, f"{max([time.time_ns(), *taken]):020}")
            with contextlib.suppress(FileNotFoundError, PermissionError):
                os.rename(self._open, closed)
            return self._names()

    def _names(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            return sorted(name for name in os.listdir(self._folder) if name[0] != ".")
        return []


def _when_written(path: str) -> bytes:
    with open(path, "rb") as file:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return file.read()
