"""What some processes and all their descendants use."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable

import psutil

_LOOK_SECONDS = 0.25
_RESTING_CORES = 0.15
_LONGEST_REST_SECONDS = 20


def family(pids: Iterable[int]) -> list[psutil.Process]:
    parents = list(map(psutil.Process, pids))
    return [*parents, *(child for parent in parents for child in parent.children(recursive=True))]


def cpu_seconds(pids: Iterable[int]) -> float:
    return _total(pids, lambda process: sum(process.cpu_times()[:4]))


def megabytes(pids: Iterable[int]) -> float:
    """The proportional set size, in which a shared page counts once."""
    return _total(pids, lambda process: process.memory_full_info().pss) / 1e6


async def at_rest(pids: list[int]) -> None:
    """Wait for the work that trails an answer, such as indexing, which would slow what is next."""
    spent, deadline = cpu_seconds(pids), time.monotonic() + _LONGEST_REST_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(_LOOK_SECONDS)
        before, spent = spent, cpu_seconds(pids)
        if spent - before < _RESTING_CORES * _LOOK_SECONDS:
            return


def _total(pids: Iterable[int], measure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in family(pids):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += measure(process)
    return total
