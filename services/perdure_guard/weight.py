"""Keeps one session's large call from stalling the others, at no cost to small ones."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from perdure_contracts import limits

P = ParamSpec("P")
T = TypeVar("T")

_VALUE_CHARS = 64
"""What walking one value costs, in characters scanned."""


def is_heavy(*values: object) -> bool:
    """Roughly, by their characters. It stops counting as soon as it knows."""
    waiting, weight, most = list(values), 0, limits.GUARD_LIGHT_BYTES
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            weight += len(value)
        elif isinstance(value, dict | list):
            weight += len(value) * _VALUE_CHARS
            if weight <= most:
                waiting += value
                waiting += value.values() if isinstance(value, dict) else ()
        if weight > most:
            return True
    return False


async def run(heavy: bool, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Going to a thread and back takes longer than most calls take to judge."""
    return await asyncio.to_thread(work, *args, **kwargs) if heavy else work(*args, **kwargs)
