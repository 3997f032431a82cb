"""`@perdure.agent`, `@perdure.tool` and `@perdure.middleware`."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from pydantic import ValidationError

from perdure._context import current_agent
from perdure._definitions import (
    MARK,
    AgentDefinition,
    MethodDefinition,
    MiddlewareDefinition,
    ToolDefinition,
)
from perdure._signatures import Signature
from perdure.errors import DefinitionError
from perdure_contracts import limits
from perdure_contracts.calls import Call
from perdure_contracts.names import is_type_name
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
        if not is_async or not _accepts(function, 2):
            raise DefinitionError(f'Write the middleware "{name}" as async def (call, underlying).')
        setattr(function, MARK, MiddlewareDefinition(name, function))
        return function

    return mark


@overload
def agent(cls: type[T], /) -> type[T]: ...
@overload
def agent() -> Callable[[type[T]], type[T]]: ...
def agent(cls: type | None = None, /) -> Any:
    """Make a class into an agent type. Its public `async def` methods can be invoked.

    `__init__` takes the agent's name, or nothing. An agent runs one invocation at a time, and its
    attributes last for as long as its log does.
    """
    if cls is None:
        return agent
    if not inspect.isclass(cls) or not is_type_name(cls.__name__):
        raise DefinitionError(f"@perdure.agent goes on a class with a capital letter, not {cls!r}.")
    takes_name = _accepts(cls, 1)
    if not takes_name and not _accepts(cls, 0):
        raise DefinitionError(
            f"{cls.__name__}.__init__ may take the agent's name and nothing else. "
            "Pass other values to a method."
        )
    setattr(cls, MARK, AgentDefinition(cls.__name__, cls, takes_name, _methods(cls)))
    return cls


def _methods(cls: type) -> dict[str, MethodDefinition]:
    methods = {}
    for name, function in inspect.getmembers_static(cls, inspect.isfunction):
        if MARK in vars(function):
            raise DefinitionError(
                f"{cls.__name__}.{name} is a tool or a middleware, which runs apart from the "
                "agent and has no `self`. Move it out of the class."
            )
        if inspect.iscoroutinefunction(function) and not name.startswith("_"):
            signature = Signature(function, f"{cls.__name__}.{name}", is_method=True)
            methods[name] = MethodDefinition(function, signature)
    if not methods:
        raise DefinitionError(f"{cls.__name__} has nothing to invoke. Give it a public async def.")
    return methods


def _accepts(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True
