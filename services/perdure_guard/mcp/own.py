"""Tools that the guard itself serves over stdio. They pass the same gate as any server's."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from perdure_contracts import mcp
from perdure_contracts.mcp import ErrorCode, Fault, Json
from perdure_contracts.problems import Refusal
from perdure_guard.mcp import messages
from perdure_guard.mcp.stdio import Bridge

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnTool:
    name: str
    description: str
    arguments: type[BaseModel]
    run: Callable[[Any], Awaitable[str | BaseModel]]
    """Takes the validated arguments. A `Refusal` becomes a tool error, with its text."""
    read_only: bool = False

    def described(self) -> Json:
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": self.arguments.model_json_schema(),
            "annotations": {"readOnlyHint": self.read_only},
        }

    async def call(self, arguments: Json) -> Json:
        try:
            # Strictly, since rules judged the arguments as they were sent.
            valid = self.arguments.model_validate_json(mcp.encode(arguments), strict=True)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
            return mcp.text_result(" ".join(faults), failed=True)
        try:
            value = await self.run(valid)
        except Refusal as refusal:
            return mcp.text_result(refusal.detail, failed=True)
        if isinstance(value, str):
            return mcp.text_result(value)
        structured = {"structuredContent": value.model_dump(mode="json")}
        return mcp.text_result(value.model_dump_json()) | structured


class Toolbox:
    """A server in this process."""

    def __init__(
        self, name: str, instructions: str, tools: Sequence[OwnTool], bridge: Bridge
    ) -> None:
        self._name = name
        self._instructions = instructions
        self._tools = {tool.name: tool for tool in tools}
        self._bridge = bridge
        self._running: dict[asyncio.Task[None], object] = {}

    async def ready(self, body: list[Json]) -> None:
        pass

    async def drain(self) -> None:
        pass

    def write(self, line: bytes, body: list[Json]) -> None:
        for message in body:
            if messages.is_request(message):
                task = asyncio.create_task(self._serve(message))
                self._running[task] = message["id"]
                task.add_done_callback(self._running.pop)
            elif message.get("method") == "notifications/cancelled":
                for task, identifier in self._running.items():
                    if identifier == mcp.part(message, "params").get("requestId"):
                        task.cancel()

    async def stop(self, patience: float) -> None:
        if self._running:
            _, unfinished = await asyncio.wait(self._running, timeout=patience)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _serve(self, request: Json) -> None:
        try:
            answer = await self._answer(request)
        except Fault as fault:
            answer = fault.answer(request)
        except Exception:  # noqa: BLE001 - the client is told, and the fault is logged
            _log.exception("%s could not answer a request.", self._name)
            answer = Fault(ErrorCode.INTERNAL, "perdure has a fault. See its log.").answer(request)
        await self._bridge.deliver(mcp.encode(answer))

    async def _answer(self, request: Json) -> Json:
        mcp.check_revision(request)
        if request["method"] == mcp.LIST:
            return mcp.listing(request, {"tools": [t.described() for t in self._tools.values()]})
        if request["method"] != mcp.CALL:
            return mcp.introduce(request, self._name, self._instructions)
        if (tool := self._tools.get(request["params"]["name"])) is None:
            raise Fault(ErrorCode.INVALID_PARAMS, f"There is no such tool. Ask for {mcp.LIST}.")
        return mcp.answer(request, await tool.call(mcp.part(request, "params", "arguments")))
