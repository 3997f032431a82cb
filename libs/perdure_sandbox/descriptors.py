"""The paths behind file descriptors, for a process that has no /proc."""

import functools
import os
import threading
from collections import deque
from contextlib import suppress
from typing import Any

from perdure_contracts import limits

# Taken now, since the worker will replace os.stat with one that gives logical times.
_stat = os.stat


class _Opening(threading.local):
    dir_fd: int | None = None


class Descriptors:
    def __init__(self) -> None:
        self.opening = _Opening()
        """The os.open that this thread is making."""
        self.seen = deque[str](maxlen=limits.FILES_COUNT)
        """Paths in recent use. A descriptor from the built-in open is looked for among them."""
        self._known: dict[int, str] = {}

    def follow_os_open(self) -> None:
        """The audit event of os.open leaves out `dir_fd`, so note it. The call is not changed."""
        real_open = os.open

        @functools.wraps(real_open)
        def noting_open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: Any = None) -> int:
            self.opening.dir_fd = dir_fd
            try:
                fd = real_open(path, flags, mode, dir_fd=dir_fd)
            finally:
                self.opening.dir_fd = None
            with suppress(OSError):  # The working folder may be gone.
                base = os.getcwd() if dir_fd is None else self._known.get(dir_fd, "")
                self._known[fd] = os.path.join(base, os.fsdecode(path))
            return fd

        os.supports_dir_fd.add(noting_open)
        os.open = noting_open

    def path(self, fd: int) -> str | None:
        """The real path. None if the file has no name, or was not opened by this process."""
        wanted = _stat(fd)
        # What was noted may be stale: descriptors are closed and reused, and files are renamed.
        if self._leads_to(self._known.get(fd, ""), wanted):
            return os.path.realpath(self._known[fd])
        for path in reversed(self.seen.copy()) if wanted.st_nlink else ():
            if self._leads_to(path, wanted):
                self._known[fd] = path
                return os.path.realpath(path)
        return None

    @staticmethod
    def _leads_to(path: str, wanted: os.stat_result) -> bool:
        try:
            return os.path.samestat(_stat(path), wanted)
        except OSError:
            return False
