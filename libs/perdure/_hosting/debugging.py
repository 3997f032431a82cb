"""Lets pdb stop inside an agent, with the real clock, files and terminal at its prompt."""

import asyncio
import bdb
import contextvars
import functools
import pdb
from collections.abc import Callable
from typing import Any

from perdure._context import running


@functools.cache
def install() -> None:
    # On the class, so that `breakpoint()`, pytest's debugger and ipdb are all covered.
    for name in ("__init__", "reset", "trace_dispatch"):
        setattr(pdb.Pdb, name, _outside(getattr(pdb.Pdb, name)))


def _outside(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def outside(*args: Any, **kwargs: Any) -> Any:
        if running.get() is None:
            return method(*args, **kwargs)
        loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            return contextvars.Context().run(method, *args, **kwargs)
        except SystemExit:  # How `quit` ends from Python 3.14, which would pass for the agent's.
            raise bdb.BdbQuit from None
        finally:
            asyncio._set_running_loop(loop)

    return outside
