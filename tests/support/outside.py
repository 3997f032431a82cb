"""The world outside: a server that counts the effects which tools have on it."""

import asyncio
import contextlib
import json
from collections import defaultdict
from typing import NamedTuple

from tests.support.waiting import eventually


class Effect(NamedTuple):
    what: str
    key: str


class Outside:
    """A tool sends one line, `[what, key]`, and is told how often that `what` has now come."""

    def __init__(self):
        self.port = 0
        self.effects = []
        self._gates = defaultdict(asyncio.Event)
        self._held = set()

    def keys(self, what):
        """The idempotency key of each time that `what` happened."""
        return [effect.key for effect in self.effects if effect.what == what]

    def hold(self, *whats):
        """Keep tools that report these waiting, in the middle of their call."""
        self._held.update(whats)

    def release(self, *whats):
        for what in whats or list(self._held):
            self._held.discard(what)
            self._gates.pop(what, asyncio.Event()).set()

    async def seen(self, what, times=1):
        await eventually(lambda: len(self.keys(what)) >= times, f"{what} to happen {times} times")

    async def serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            if line := await reader.readline():
                self.effects.append(effect := Effect(*json.loads(line)))
                count = len(self.keys(effect.what))
                if effect.what in self._held:
                    await self._gates[effect.what].wait()
                writer.write(b"%d\n" % count)
                await writer.drain()


@contextlib.asynccontextmanager
async def run_outside():
    outside = Outside()
    server = await asyncio.start_server(outside.serve, "127.0.0.1", 0)
    outside.port = server.sockets[0].getsockname()[1]
    try:
        yield outside
    finally:
        outside.release()
        server.close()
