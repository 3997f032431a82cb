"""Makes what an agent learns about its files the same on every host: sorted, with logical times."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from os.path import abspath
from typing import Any, Self

from perdure._context import running
from perdure._hosting.agents import HostedAgent
from perdure_contracts.base import SECOND
from perdure_replay.intercept import replace
from perdure_sandbox.worker import Confined, is_scaffolding


class _Entry:
    """An `os.DirEntry` whose `stat` goes through `os.stat`."""

    def __init__(self, entry: os.DirEntry[Any], folder: int | None) -> None:
        self._entry = entry
        self._folder = folder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)

    def __fspath__(self) -> Any:
        return self._entry.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._entry.path, dir_fd=self._folder, follow_symlinks=follow_symlinks)


class _Scan:
    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    __enter__ = __iter__

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close


def install(current: Callable[[], Confined | None]) -> None:
    """`current` gives the confinement of the agent that is running."""

    def scandir(_: object, real: Any, path: Any = None) -> _Scan:
        with real(path) as scan:
            entries = {entry.name: entry for entry in scan}
        folder = path if isinstance(path, int) else None
        return _Scan(_Entry(entries[name], folder) for name in visible(path, entries))

    def visible(folder: Any, names: Iterable[Any]) -> list[Any]:
        confined = current()
        if not confined or isinstance(folder, int) or abspath(folder or ".") != str(confined.root):
            return sorted(names)
        with confined.unwatched():
            return sorted(name for name in names if not is_scaffolding(confined.root, name))

    def stat(
        _: object, __: object, path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True
    ) -> os.stat_result:
        if confined := current():
            confined.check("stat", path, dir_fd=dir_fd, follow=follow_symlinks)
        status = real_stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
        agent = running.get()
        by_name = dir_fd is None and not isinstance(path, int)
        if not (confined and by_name and isinstance(agent, HostedAgent)):
            return status
        name = confined.agent_path(abspath(os.fsdecode(path)))
        return _at_time(status, agent.files.modified.get(name, agent.born)) if name else status

    real_stat = os.stat
    replace(os, "listdir", lambda _, real, path=None: visible(path, real(path)))
    replace(os, "scandir", scandir)
    replace(os, "stat", stat)
    replace(os, "lstat", functools.partial(stat, follow_symlinks=False))
    # shutil asks these tables what a function can do, and copies no link's status without them.
    for table in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        names = {function.__name__ for function in table}
        table.update(getattr(os, name) for name in names & {"listdir", "scandir", "stat"})


def _at_time(status: os.stat_result, instant: int) -> os.stat_result:
    fields = {name: getattr(status, name) for name in ("st_blksize", "st_blocks", "st_rdev")}
    for name in ("st_atime", "st_mtime", "st_ctime"):
        fields |= {name: instant / SECOND, f"{name}_ns": instant * 1000}
    return os.stat_result((*status[:7], *[instant // SECOND] * 3), fields)
