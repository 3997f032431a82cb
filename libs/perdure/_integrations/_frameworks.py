"""The model providers' SDKs, Pydantic AI and the OpenAI Agents SDK."""

import functools
import inspect
import sys
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import Any

from perdure._definitions import IN_A_FRAMEWORK
from perdure.errors import Denied, ToolError
from perdure_replay.intercept import replace
from perdure_replay.loop import running_loop


def find_platform_inline(base_client: ModuleType) -> None:
    """A client looks up its platform once, in a thread, which on the agent's loop is a task.

    Only a cold worker would have that task, and it would shift the order of later sets of tasks.
    """

    def inline(
        _: object, __: object, function: Callable[..., Any]
    ) -> Callable[..., Awaitable[Any]]:
        async def call(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        return call

    replace(base_client, "asyncify", inline)


def forget_last_uuid(module: ModuleType) -> None:
    """Pydantic AI's `uuid7` counts on from the last one of the process, whoever drew that."""

    def uuid7(_: object, real: Callable[[], object]) -> object:
        vars(module)["_last_timestamp_v7"] = None
        return real()

    replace(module, "uuid7", uuid7)


def adapt_toolsets(toolsets: ModuleType) -> None:
    _mark_the_functions_taken(toolsets)
    _tell_pydantic_ai_of_denials(toolsets)


def _mark_the_functions_taken(toolsets: ModuleType) -> None:
    """Pydantic AI's decorators give the function back, so a `@perdure.tool` above would fit."""
    add_tool = toolsets.FunctionToolset.add_tool

    @functools.wraps(add_tool)
    def add_and_mark(self: object, tool: Any) -> None:
        add_tool(self, tool)
        if inspect.isfunction(tool.function):
            setattr(tool.function, IN_A_FRAMEWORK, True)

    toolsets.FunctionToolset.add_tool = add_and_mark


def _tell_pydantic_ai_of_denials(toolsets: ModuleType) -> None:
    """It ends the run at any exception but its own, which a tool's worker sends only by name."""
    call_tool = toolsets.FunctionToolset.call_tool
    exceptions = sys.modules["pydantic_ai.exceptions"]
    for_the_model = {name: getattr(exceptions, name) for name in ("ModelRetry", "ToolFailed")}

    @functools.wraps(call_tool)
    async def call_and_translate(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call_tool(*args, **kwargs)
        except Denied as denial:
            if not running_loop():
                raise
            raise exceptions.ToolFailed(_for_the_model(denial)) from denial
        except ToolError as error:
            if error.type_name not in for_the_model:
                raise
            raise for_the_model[error.type_name](error.message) from error

    toolsets.FunctionToolset.call_tool = call_and_translate


def tell_agents_sdk_of_denials(tools: ModuleType) -> None:
    """By default its model hears only that a tool failed, and so would try again."""

    def explain(_: object, real: Callable[..., str], ctx: object, error: Exception) -> str:
        return _for_the_model(error) if isinstance(error, Denied) else real(ctx, error)

    replace(tools, "default_tool_error_function", explain)


def export_no_traces(processors: ModuleType) -> None:
    """The Agents SDK would upload them from a thread, past the card and again on each replay."""
    for name in ("on_trace_start", "on_span_end"):
        replace(processors.BatchTraceProcessor, name, lambda *_, **__: None)


def _for_the_model(denial: Denied) -> str:
    return f"Denied: {denial}"
