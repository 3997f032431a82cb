"""Processes, named so that a reused pid is never mistaken for one of ours."""

import contextlib
import functools
import os
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from perdure_cli.stack.waiting import wait_for
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal


class Process(NamedTuple):
    role: str
    pid: int
    started: str
    """The boot, and the clock tick within it. Unlike a time of day, nothing shifts it."""

    @classmethod
    def of(cls, role: str, pid: int) -> Self | None:
        """The process that has this pid now, if it lives."""
        stat = _stat(pid)
        return cls(role, pid, stat.started) if stat else None

    def is_alive(self) -> bool:
        return self == Process.of(self.role, self.pid)

    def stop(self, number: signal.Signals, seconds: float) -> None:
        """Ask it to end, even if it is frozen, and give it time to."""
        self.send(number)
        self.send(signal.SIGCONT)
        wait_for(lambda: not self.is_alive(), seconds)

    def send(self, number: signal.Signals) -> None:
        if self.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


def writing_to(log: Path, role: str) -> list[Process]:
    """The processes whose standard error is `log`.

    Children inherit it, so this finds those whose parent was killed, such as PostgreSQL's backends.
    """
    target = os.path.realpath(log)
    role = _child_role(role)
    found = []
    for pid in _pids():
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/2") == target and (process := Process.of(role, pid)):
                found.append(process)
    return found


def kill_trees(roots: Iterable[Process]) -> list[Process]:
    """SIGKILL the processes and their descendants, and return them all once they are gone.

    All are frozen first, so that none can fork, restart another or react to another's death.
    """
    doomed: dict[int, Process] = {}
    found = [root for root in roots if root.is_alive()]
    try:
        while found:
            for process in found:
                process.send(signal.SIGSTOP)
                doomed.setdefault(process.pid, process)
            found = [child for child in _children(doomed.values()) if child.pid not in doomed]
    finally:
        for process in doomed.values():
            process.send(signal.SIGKILL)

    def survivors() -> list[int]:
        return [pid for pid, process in doomed.items() if process.is_alive()]

    if not wait_for(lambda: not survivors(), limits.PROCESS_START_SECONDS):
        raise Refusal(
            Code.UNAVAILABLE,
            f"The processes {survivors()} outlived SIGKILL. They may be waiting for a stuck disk.",
        )
    return list(doomed.values())


def _children(parents: Iterable[Process]) -> Iterator[Process]:
    by_parent = defaultdict(list)
    for pid in _pids():
        if stat := _stat(pid):
            by_parent[stat.parent].append((pid, stat.started))
    for parent in parents:
        role = _child_role(parent.role)
        yield from (Process(role, pid, started) for pid, started in by_parent[parent.pid])


def _child_role(role: str) -> str:
    return f"{role.removesuffix('-child')}-child"


class _Stat(NamedTuple):
    parent: int
    started: str


def _stat(pid: int) -> _Stat | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    state, parent, threads, ticks = fields[0], int(fields[1]), int(fields[17]), int(fields[19])
    # A zombie holds no port or file, once its other threads have gone too.
    if state in (b"Z", b"X") and threads <= 1:
        return None
    return _Stat(parent, f"{_boot()}/{ticks}")


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


@functools.cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
