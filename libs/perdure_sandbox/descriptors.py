"""The paths behind file descriptors, for a process that has no /proc."""

import functools
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from perdure_sandbox.scaffolding import RESERVED

# Taken now, since the worker will replace os.stat with one that gives logical times.
_stat, _lstat = os.stat, os.lstat


class _Opening(threading.local):
    dir_fd: int | None = None


class Descriptors:
    def __init__(self, folders: Sequence[str]) -> None:
        """`folders` are searched for a descriptor that os.open did not give out."""
        self._folders = folders
        self._known: dict[int, str] = {}
        self.opening = _Opening()
        """The os.open that this thread is making."""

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
        """None if the file has no name, or none that the worker could use."""
        wanted = _stat(fd)
        # What was noted may be stale: descriptors are closed and reused, and files are renamed.
        with suppress(OSError, KeyError):
            if os.path.samestat(_stat(self._known[fd]), wanted):
                return os.path.realpath(self._known[fd])
        for path in self._everything() if wanted.st_nlink else ():
            with suppress(OSError):
                if os.path.samestat(_lstat(path), wanted):
                    self._known[fd] = path
                    return path
        return None

    def _everything(self) -> Iterator[str]:
        for top in self._folders:
            for folder, folders, files in os.walk(top):
                folders[:] = [name for name in folders if (folder, name) != ("/", RESERVED)]
                yield from (folder, *(os.path.join(folder, name) for name in files))
