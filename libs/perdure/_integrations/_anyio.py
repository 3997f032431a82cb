"""anyio on the deterministic loop."""

import asyncio
import contextvars
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from perdure_replay.loop import running_loop


def adapt(backend: ModuleType) -> None:
    in_thread = backend.AsyncIOBackend.run_sync_in_worker_thread
    init_scope = backend.CancelScope.__init__

    async def run_sync(function: Callable[..., Any], args: Any, *more: Any, **options: Any) -> Any:
        if not running_loop():
            return await in_thread(function, args, *more, **options)
        await asyncio.sleep(0)
        return contextvars.copy_context().run(function, *args)

    @functools.wraps(init_scope)
    def init(scope: Any, *args: Any, **options: Any) -> None:
        init_scope(scope, *args, **options)
        if running_loop():
            scope._child_scopes = _OrderedSet()

    backend.AsyncIOBackend.run_sync_in_worker_thread = staticmethod(run_sync)
    backend.CancelScope.__init__ = init


class _OrderedSet(dict[object, None]):
    """From a real set, a scope would cancel its children in the order of their addresses."""

    def add(self, member: object) -> None:
        self[member] = None

    def remove(self, member: object) -> None:
        del self[member]

    def discard(self, member: object) -> None:
        self.pop(member, None)
