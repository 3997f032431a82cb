"""`@perdure.tool` and `@perdure.middleware`."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from pydantic import ValidationError

from perdure._context import current_agent
from perdure._definitions import (
    IN_A_FRAMEWORK,
    MARK,
    MiddlewareDefinition,
    ToolDefinition,
)
from perdure._signatures import Signature, accepts
from perdure.errors import DefinitionError
from perdure_contracts import limits
from perdure_contracts.calls import Call
from perdure_contracts.revisions import RetryPolicy, ToolOptions

P = ParamSpec("P")
T = TypeVar("T")

Underlying = Callable[[Call], Awaitable[Any]]
"""The rest of a middleware's chain: the next middleware, or the tool."""

MiddlewareFunction = TypeVar(
    "MiddlewareFunction", bound=Callable[[Call, Underlying], Awaitable[Any]]
)


@dataclass(frozen=True)
class Retry:
    """Run a tool up to `attempts` times while it raises. Each wait is `factor` times the last."""

    attempts: int = 3
    first_wait: float | timedelta = 1.0
    longest_wait: float | timedelta = 60.0
    factor: float = 2.0


def seconds(duration: float | timedelta) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


class _ToolDecorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, T]], /
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __call__(self, function: Callable[P, T], /) -> Callable[P, Coroutine[Any, Any, T]]: ...


@overload
def tool(
    function: Callable[P, Coroutine[Any, Any, T]], /
) -> Callable[P, Coroutine[Any, Any, T]]: ...
@overload
def tool(function: Callable[P, T], /) -> Callable[P, Coroutine[Any, Any, T]]: ...
@overload
def tool(
    *, retry: Retry | None = ..., timeout: float | timedelta = ..., at_most_once: bool = ...
) -> _ToolDecorator: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    retry: Retry | None = None,
    timeout: float | timedelta = limits.TOOL_SECONDS,
    at_most_once: bool = False,
) -> Any:
    """Make a function, async or plain, into a tool: a step that an agent awaits and its log keeps.

    The function runs in a process apart from the agent, with the authority that the manifest gives
    it. If a crash interrupts it, it runs again, unless it is `at_most_once`. An exception is
    retried only as `retry` says, and `timeout` bounds each attempt, in seconds.
    """
    if function is None:
        return functools.partial(tool, retry=retry, timeout=timeout, at_most_once=at_most_once)
    if not inspect.isfunction(function) or not function.__name__.isidentifier():
        raise DefinitionError(f"@perdure.tool goes on a named function, not on {function!r}.")
    name = function.__name__
    if hasattr(function, IN_A_FRAMEWORK):
        raise DefinitionError(
            f"The framework already has the bare function {name}, and would call it past the "
            "rules and the log. Put @perdure.tool directly above `def`, under its decorator."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise DefinitionError(f"The tool {name} yields, but a tool has one result. Return a list.")
    options = _tool_options(name, retry or Retry(attempts=1), seconds(timeout), at_most_once)
    definition = ToolDefinition(name, function, Signature(function, name, is_method=False), options)

    @functools.wraps(function)
    async def call(*args: Any, **kwargs: Any) -> Any:
        return await current_agent(f"The tool {name}").call_tool(definition, args, kwargs)

    setattr(call, MARK, definition)
    return call


def _tool_options(name: str, retry: Retry, timeout: float, at_most_once: bool) -> ToolOptions:
    if not isinstance(retry, Retry):
        raise DefinitionError(f"The tool {name} has retry={retry!r}. Write perdure.Retry(...).")
    if at_most_once and retry.attempts > 1:
        raise DefinitionError(f"The tool {name} is at_most_once, so it cannot retry. Drop one.")
    try:
        policy = RetryPolicy(
            attempts=retry.attempts,
            first_wait=seconds(retry.first_wait),
            longest_wait=seconds(retry.longest_wait),
            factor=retry.factor,
        )
        return ToolOptions(retry=policy, timeout=timeout, at_most_once=at_most_once)
    except ValidationError as error:
        fault = error.errors()[0]
        raise DefinitionError(f"The tool {name}: {fault['loc'][0]}: {fault['msg']}.") from None


def middleware(name: str) -> Callable[[MiddlewareFunction], MiddlewareFunction]:
    """Name an `async def (call, underlying)`, so that the manifest can put it in front of tools.

    It may raise `perdure.Denied`, answer by itself, or `await underlying(call)` with the call as
    it is or as `call.with_args(...)` changes it.
    """
    if not isinstance(name, str):
        raise DefinitionError('Middleware needs a name. Write @perdure.middleware("its-name").')

    def mark(function: MiddlewareFunction) -> MiddlewareFunction:
        is_async = inspect.iscoroutinefunction(function)
        if not is_async or not accepts(function, 2):
            raise DefinitionError(f'Write the middleware "{name}" as async def (call, underlying).')
        setattr(function, MARK, MiddlewareDefinition(name, function))
        return function

    return mark
