"""This executor's folder, for copies of code and of agents' files."""

import asyncio
import contextlib
import fcntl
import itertools
import os
import shutil
from pathlib import Path


class Scratch:
    def __init__(self, work_dir: Path, executor: str) -> None:
        work_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._numbers = itertools.count()
        self._discarding: set[asyncio.Task[None]] = set()
        self._root = work_dir.resolve() / executor
        # A folder is locked for as long as its executor lives. The outer lock covers the moment
        # between making a folder and locking it.
        outer = _lock(work_dir, fcntl.LOCK_EX)
        try:
            for folder in work_dir.glob("executor-*"):
                with contextlib.suppress(BlockingIOError, FileNotFoundError):
                    os.close(_lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
                    _remove(folder)
            self._root.mkdir(mode=0o700)
            self._lock = _lock(self._root, fcntl.LOCK_EX)
        finally:
            os.close(outer)

    def folder(self) -> Path:
        folder = self._root / str(next(self._numbers))
        folder.mkdir()
        return folder

    def discard(self, folder: Path, after: asyncio.Event | None = None) -> None:
        async def remove() -> None:
            if after:
                await after.wait()
            await asyncio.to_thread(_remove, folder)

        task = asyncio.create_task(remove())
        self._discarding.add(task)
        task.add_done_callback(self._discarding.discard)

    def close(self) -> None:
        for task in self._discarding:
            task.cancel()
        _remove(self._root)
        os.close(self._lock)


def _lock(folder: Path, how: int) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # What is left is in folders that a worker closed to their own owner.
    for top, folders, _ in os.walk(folder):
        for path in (Path(top, name) for name in folders):
            with contextlib.suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
