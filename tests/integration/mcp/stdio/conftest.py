"""A real server's process behind the real gate. The test is the client, a line at a time."""

import asyncio
import contextlib
import json
import socket
import sys
from functools import partial

import pytest
import uvloop

from perdure_guard.mcp.catalogue import Catalogue
from perdure_guard.mcp.child import Child
from perdure_guard.mcp.guarded import Guarded
from perdure_guard.mcp.lines import LONGEST
from perdure_guard.mcp.relay import Relay
from perdure_guard.mcp.stdio import Bridge
from tests.support.mcp.guarding import (
    PLAIN_SERVER,
    as_bytes,
    request,
)


class Client:
    def __init__(self, reader, writer, log):
        self.reader, self.writer, self.log = reader, writer, log

    def send(self, *messages):
        self.writer.write(b"".join(as_bytes(message) + b"\n" for message in messages))

    async def next(self):
        return json.loads(await self.reader.readline())

    async def ask(self, message):
        self.send(message)
        return await self.next()

    async def heard_by_server(self):
        """All that has reached it by the time that a later request does."""
        assert (await self.ask(request("last", "ping")))["id"] == "last"
        lines = self.log.read_bytes().splitlines()
        return [line for line in lines if b'"last"' not in line]


def pytest_asyncio_loop_factories(config, item):
    """As in the wrapper."""
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
def connect(gate, tmp_path):
    @contextlib.asynccontextmanager
    async def connect(server_for=None, cursor="next"):
        command = [sys.executable, "-IS", str(PLAIN_SERVER), str(tmp_path / "heard"), cursor]
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=theirs, limit=LONGEST)
        guarded = Guarded(gate.home, gate, Catalogue(gate.home, "files"), "files", "codex")
        bridge = Bridge(Relay(guarded, "s"), writer)
        server = (server_for or partial(Child, "files", command))(bridge)
        running = asyncio.create_task(bridge.run(reader, server))
        client = Client(
            *await asyncio.open_connection(sock=ours, limit=LONGEST), tmp_path / "heard"
        )
        try:
            yield client
        finally:
            running.cancel()
            await asyncio.wait([running])
            writer.close()
            client.writer.close()

    return connect


@pytest.fixture
async def client(connect):
    async with connect() as client:
        yield client
