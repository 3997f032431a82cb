"""Messages keep their order, except that one which is held lets the others pass.

The task that reads a message also handles it, which spares each one a task and two turns of the
loop. Only when that takes long does another task take over the reading.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, TypeVar

from perdure_contracts import limits

Message = TypeVar("Message")


class InOrder(Generic[Message]):
    def __init__(
        self,
        source: AsyncIterator[Message],
        handle: Callable[[Message], Awaitable[None]],
        drain: Callable[[], Awaitable[None]],
        going: set[asyncio.Task[None]],
    ) -> None:
        """Nothing more is read while `drain` waits. `going` gets the tasks that are at work."""
        self._source = source
        self._handle = handle
        self._drain = drain
        self._going = going
        self._loop = asyncio.get_running_loop()
        self._ended = self._loop.create_future()
        self._reader: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Until the source ends. What is held by then goes on."""
        self._relieve()
        try:
            await self._ended
        except asyncio.CancelledError:
            if self._reader:
                self._reader.cancel()
            raise

    def _relieve(self) -> None:
        if not self._ended.done():
            self._reader = self._loop.create_task(self._read())
            self._going.add(self._reader)
            self._reader.add_done_callback(self._on_end)

    def _on_end(self, task: asyncio.Task[None]) -> None:
        self._going.discard(task)
        if task is self._reader:
            self._relieve()  # One message's fault, which asyncio logs, must not stop the rest.

    async def _read(self) -> None:
        me = self._reader
        if len(self._going) > limits.MCP_OPEN_REQUESTS:
            await asyncio.wait(self._going - {me}, return_when=asyncio.FIRST_COMPLETED)
        await self._drain()
        async for message in self._source:
            timer = self._loop.call_later(limits.MCP_ORDER_SECONDS, self._relieve)
            try:
                await self._handle(message)
            finally:
                timer.cancel()
            if self._reader is not me:
                return
            await self._drain()
        if not self._ended.done():
            self._ended.set_result(None)
