"""Gives agents' code the log's clock and randomness, through the standard library's own names.

Each replacement acts only while a `DeterministicLoop` is running in its thread. Install them
before importing an app, so that `from time import time` picks them up.
"""

import asyncio
import ctypes
import datetime
import functools
import gc
import math
import os
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

from perdure_contracts.base import SECOND
from perdure_replay.loop import DeterministicLoop, running_loop


@functools.cache
def install() -> None:
    _install_clock()
    _install_calendar()
    _install_randomness()
    _install_order()


def replace(owner: ModuleType | type, name: str, in_agent: Callable[..., Any]) -> None:
    """Have agents' calls of `owner.name` go to `in_agent(loop, real, *args)`."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def either(*args: Any, **kwargs: Any) -> Any:
        if loop := running_loop():
            return in_agent(loop, real, *args, **kwargs)
        return real(*args, **kwargs)

    # A Python function stored on a class would be bound, which the built-in it replaces never is.
    setattr(owner, name, either if isinstance(owner, type) else staticmethod(either))


def _install_clock() -> None:
    def sleep(loop: DeterministicLoop, real: Any, seconds: float) -> None:
        real(seconds)
        loop.clock += math.ceil(seconds * SECOND)  # Or polling the clock would never end.

    replace(time, "sleep", sleep)
    replace(time, "time", lambda loop, _: loop.clock / SECOND)
    replace(time, "time_ns", lambda loop, _: loop.clock * 1000)
    for name in ("monotonic", "perf_counter", "process_time", "thread_time"):
        replace(time, name, lambda loop, _: loop.time())
        replace(time, f"{name}_ns", lambda loop, _: round(loop.time() * SECOND) * 1000)
    for name in ("gmtime", "localtime", "ctime"):
        replace(time, name, lambda _, real, at=None: real(time.time() if at is None else at))
    replace(time, "asctime", lambda _, real, at=None: real(at or time.localtime()))
    replace(time, "strftime", lambda _, real, form, at=None: real(form, at or time.localtime()))


def _install_calendar() -> None:
    def now(cls: type[datetime.datetime], tz: datetime.tzinfo | None = None) -> datetime.datetime:
        return cls.fromtimestamp(time.time(), tz)

    def utcnow(cls: type[datetime.datetime]) -> datetime.datetime:
        return now(cls, datetime.UTC).replace(tzinfo=None)

    def today(cls: type[datetime.date]) -> datetime.date:
        return cls.fromtimestamp(time.time())

    # These types are written in C and refuse `setattr`. A subclass in their place would break
    # `isinstance` and pydantic, so the methods go straight into the types' dictionaries.
    for owner, method in (
        (datetime.datetime, now),
        (datetime.datetime, utcnow),
        (datetime.date, today),
    ):
        gc.get_referents(owner.__dict__)[0][method.__name__] = classmethod(method)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _caller() -> str:
    """The module that wants a random value, looking past the standard library and this one."""
    frame = sys._getframe(1)
    while frame.f_back:
        module: str = frame.f_globals.get("__name__", "")
        if module != __name__ and module.partition(".")[0] not in sys.stdlib_module_names:
            # An import happens only in a cold worker, so it must not use up the module's values.
            return f"{module} import" if frame.f_code.co_name == "<module>" else module
        frame = frame.f_back
    return ""


def _install_randomness() -> None:
    def urandom(loop: DeterministicLoop, _: object, size: int) -> bytes:
        return loop.entropy.urandom(_caller(), size)

    def seed(loop: DeterministicLoop, _: object, a: Any = None, version: int = 2) -> None:
        loop.entropy.seeded = None if a is None else random.Random(a)

    def method(name: str) -> Callable[..., Any]:
        return lambda loop, _, *args, **kwargs: getattr(loop.entropy.generator(_caller()), name)(
            *args, **kwargs
        )

    def seed_instance(_: object, real: Any, self: Any, a: Any = None, version: int = 2) -> None:
        real(self, os.urandom(32) if a is None else a, version)

    replace(os, "urandom", urandom)
    replace(random, "_urandom", urandom)  # `secrets` and `SystemRandom` draw through this name.
    replace(random.Random, "seed", seed_instance)
    for name in set(random.__all__) - {"Random", "SystemRandom"}:
        replace(random, name, seed if name == "seed" else method(name))
    # It would keep one generator for the whole process.
    replace(tempfile, "_get_candidate_names", lambda _, __: tempfile._RandomNameSequence())  # type: ignore[attr-defined]
    replace(uuid, "uuid1", _uuid1)
    if hasattr(uuid, "uuid7"):
        replace(uuid, "uuid7", _uuid7)


def _uuid1(loop: DeterministicLoop, real: Any, node: Any = None, clock_seq: Any = None) -> Any:
    # The real one keeps the process's last timestamp, and reads the host's network address.
    uuid._last_timestamp = None  # type: ignore[attr-defined]
    node = random.getrandbits(48) | 1 << 40 if node is None else node
    return real(node, random.getrandbits(14) if clock_seq is None else clock_seq)


def _uuid7(loop: DeterministicLoop, _: object) -> uuid.UUID:
    tail = int.from_bytes(os.urandom(10)) & ~(0xF << 76 | 0x3 << 62) | 0x7 << 76 | 0x2 << 62
    return uuid.UUID(int=loop.clock // 1000 << 80 | tail)


class _OrderedSet(set[Any]):
    def __init__(self, members: Iterable[Any], order: Iterable[Any] = ()) -> None:
        super().__init__(members)
        self._places = {each: place for place, each in enumerate(order)}

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=lambda each: self._places.get(each, math.inf)))

    def pop(self) -> Any:
        for first in self:
            self.remove(first)
            return first
        return super().pop()


def _install_order() -> None:
    def as_completed(
        loop: DeterministicLoop, real: Any, fs: Iterable[Awaitable[Any]], **options: Any
    ) -> Any:
        # The real one starts coroutines in the order of their addresses.
        return real([asyncio.ensure_future(f, loop=loop) for f in dict.fromkeys(fs)], **options)

    def number(future: Any) -> int:
        if not hasattr(future, "number"):
            loop = future.get_loop()
            future.number = (
                loop.next_number() if isinstance(loop, DeterministicLoop) else id(future)
            )
        return int(future.number)

    async def wait(_: object, real: Any, fs: Iterable[Any], **options: Any) -> Any:
        given = fs if asyncio.isfuture(fs) or asyncio.iscoroutine(fs) else list(fs)
        done, pending = await real(given, **options)
        if all(hasattr(each, "number") for each in given):
            return done, pending
        # A bare `asyncio.Future()` is hashed by its address.
        return _OrderedSet(done, given), _OrderedSet(pending, given)

    replace(asyncio, "as_completed", as_completed)
    replace(asyncio, "wait", wait)
    asyncio.tasks._GatheringFuture.__hash__ = number  # type: ignore[attr-defined]
