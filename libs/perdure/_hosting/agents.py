"""One copy of an agent: its instance, on a machine that is fed its log."""

import asyncio
import contextvars
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from perdure._context import running
from perdure._definitions import AgentDefinition, ToolDefinition
from perdure._hosting import results
from perdure._signatures import BadValue
from perdure.errors import ToolError
from perdure_contracts import limits
from perdure_contracts.entries import Create, Denial, End, Entry, Log, Start
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_replay.attempts import BAD_VALUE
from perdure_replay.divergence import calling_line
from perdure_replay.machine import Machine


class Files(Protocol):
    """An agent's files, wherever its host keeps them."""

    @property
    def root(self) -> Path: ...

    def apply(self, changes: str) -> None: ...

    def portable(self, text: str) -> str:
        """`text` with the agent's names in place of real paths, which differ from host to host."""

    def lend(self, tool: str) -> None:
        """A tool is about to work on a copy, so the agent must not write until `take_back`."""

    def take_back(self) -> None: ...


class HostedAgent:
    def __init__(
        self,
        definition: AgentDefinition,
        agent: AgentId,
        create: Create,
        files: Files,
        file_tools: Collection[str],
    ) -> None:
        self.machine = Machine(self, create)
        self._definition = definition
        self._agent = agent
        self.files = files
        self._file_tools = file_tools
        self._open_calls = asyncio.Semaphore(limits.OPEN_CALLS)
        self._one_file_call = asyncio.Lock()
        self._instance: object | None = None
        self._context = contextvars.Context()
        self._context.run(running.set, self)

    def feed(self, entries: Iterable[Entry]) -> None:
        self._context.run(self.machine.feed, entries)

    def close(self) -> None:
        self.machine.close()

    @property
    def root(self) -> Path:
        return self.files.root

    def note(self, note: Denial | Log) -> None:
        self.machine.note(note)

    async def invoke(self, method: str, args: str) -> Result:
        try:
            # A constructor that raises fails this invocation, and is tried again for the next.
            if self._instance is None:
                self._instance = self._definition.construct(self._agent.name)
            definition = self._definition.methods[method]
            positional, named = definition.signature.decode(args)
            value = await definition.function(self._instance, *positional, **named)
            return Result.ok(self.files.portable(definition.signature.encode_result(value)))
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:
            if results.is_out_of_memory(error):
                raise MemoryError from error
            return Result(outcome="error", error=results.failure(error))

    def change_files(self, changes: str) -> None:
        self.files.apply(changes)

    async def call_tool(
        self, tool: ToolDefinition, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        try:
            start = Start(
                tool=tool.name, args=self.files.portable(tool.signature.encode(args, kwargs))
            )
        except BadValue as error:
            raise ToolError(BAD_VALUE, str(error)) from None
        call = self._call_with_files if tool.name in self._file_tools else self._call
        return results.value_of(await call(start), tool.signature)

    async def _call(self, start: Start) -> End:
        async with self._open_calls:
            return await self.machine.call(start, calling_line())

    async def _call_with_files(self, start: Start) -> End:
        async with self._one_file_call:
            self.files.lend(start.tool)
            try:
                return await self._call(start)
            finally:
                self.files.take_back()
