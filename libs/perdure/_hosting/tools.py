"""Runs one link of a call's chain: a middleware, or the tool itself."""

import asyncio
import contextvars
import functools
import inspect
import json
from collections.abc import Awaitable, Callable

from perdure._definitions import App, ToolDefinition
from perdure._hosting import results
from perdure._signatures import BadValue, encode_value
from perdure_contracts.calls import Call, Session, Tool
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.worker import Run

Proceed = Callable[[str], Awaitable[Result]]


async def run_link(app: App, run: Run, proceed: Proceed) -> Result:
    tool = app.tools[run.tool]
    try:
        if run.judged and tool.signature.normalise(run.args) != run.args:
            raise BadValue(f"The arguments are not as {tool.name} would receive them.")
        if run.middleware is None:
            value = await _run_tool(tool, run.args)
        else:
            value = await _run_middleware(app, tool, run, proceed)
        return Result.ok(tool.signature.encode_result(value))
    except BaseException as error:
        if results.is_out_of_memory(error):
            raise MemoryError from error
        return results.call_result(error)


async def _run_tool(tool: ToolDefinition, args: str) -> object:
    positional, named = tool.signature.decode(args)
    body = functools.partial(tool.function, *positional, **named)
    if inspect.iscoroutinefunction(tool.function):
        return await body()
    loop = asyncio.get_running_loop()
    thread = loop.run_in_executor(None, contextvars.copy_context().run, _no_stop_iteration, body)
    # A thread cannot be cancelled. Outlasting it lets the executor see that it is still busy.
    try:
        value = await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread])
        raise
    return await value if inspect.isawaitable(value) else value


def _no_stop_iteration(body: Callable[[], object]) -> object:
    try:
        return body()
    except StopIteration as error:  # A future cannot carry this one, and would never finish.
        raise RuntimeError("The tool raised StopIteration") from error


async def _run_middleware(app: App, tool: ToolDefinition, run: Run, proceed: Proceed) -> object:
    assert run.middleware
    # Validated here, out of the agent's reach, so that middleware judges what the tool will get.
    args = tool.signature.normalise(run.args)
    call = Call(
        client=AgentId.parse(run.agent).type,
        session=Session(id=run.agent, labels=run.labels),
        tool=Tool(name=tool.name, kind=run.tool_kind),
        args=json.loads(args),
    )

    async def underlying(passed: Call) -> object:
        if passed.tool.name != tool.name:
            raise BadValue(f'The middleware "{run.middleware}" may change arguments, not the tool.')
        changed = tool.signature.normalise(encode_value(passed.args, "The arguments"))
        return results.value_of(await proceed(changed), tool.signature.decode_result)

    return await app.middleware[run.middleware].function(call, underlying)
