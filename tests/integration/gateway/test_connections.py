"""The gateway's HTTP server on a real socket, with a doorstep that is small or impatient."""

import asyncio
import contextlib
import socket
from unittest import mock

import pytest

from perdure_gateway.app import _Server
from perdure_gateway.connections import Doorstep

GET = b"GET /%b HTTP/1.1\r\n\r\n"
POST = b"POST /%b HTTP/1.1\r\nContent-Length: 2\r\n\r\n"


class Caller:
    def __init__(self, reader, writer):
        self.reader, self.send = reader, writer.write

    async def is_answered(self):
        return (await self.reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 204")

    async def is_dropped(self):
        with contextlib.suppress(ConnectionResetError):
            return await self.reader.read() == b""
        return True


class Site:
    """`/refuse` answers at once, `/slow` when it is let go, and any other once it has the body."""

    def __init__(self):
        self.has_slow, self.let_go = asyncio.Event(), asyncio.Event()

    async def __call__(self, scope, receive, send):
        while scope["path"] != "/refuse" and (await receive()).get("more_body"):
            pass
        if scope["path"] == "/slow":
            self.has_slow.set()
            await self.let_go.wait()
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})


@contextlib.asynccontextmanager
async def serving(doorstep):
    async def call(request=b""):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        closing.callback(writer.close)
        writer.write(request)
        return Caller(reader, writer)

    server = _Server(site := Site(), doorstep)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            with contextlib.ExitStack() as closing:
                yield site, call
        finally:
            await server.drain()
            await task


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nSlo", POST % b"" + b"x"])
async def test_a_request_that_never_ends_is_dropped_and_a_slow_answer_is_not(sent):
    async with serving(Doorstep(seconds=1)) as (site, call):
        waiting = await call(GET % b"" + GET % b"slow")
        await site.has_slow.wait()
        assert await (await call(sent)).is_dropped()
        site.let_go.set()
        assert [await waiting.is_answered(), await waiting.is_answered()] == [True, True]


async def test_nor_is_one_kept_that_was_queued_behind_another():
    async with serving(Doorstep(seconds=1)) as (_, call):
        caller = await call(GET % b"" + POST % b"" + b"x")
        assert await caller.is_answered()
        assert await caller.is_dropped()


def test_a_caller_that_is_still_taking_its_answer_stays_until_it_stops():
    doorstep, transport = Doorstep(seconds=-1), mock.Mock()
    transport.get_write_buffer_size.return_value = 1000
    doorstep.enter(transport)
    transport.get_write_buffer_size.return_value = 999
    for aborts in (0, 1):
        doorstep.sweep()
        assert transport.abort.call_count == aborts


async def test_a_body_that_ends_after_its_refusal_does_not_keep_the_connection():
    async with serving(Doorstep(seconds=1)) as (_, call):
        caller = await call(POST % b"refuse")
        assert await caller.is_answered()
        caller.send(b"xx")
        assert await caller.is_dropped()


async def test_a_new_caller_takes_the_place_of_the_longest_silent():
    async with serving(Doorstep(room=2)) as (_, call):
        callers = []
        for _ in range(3):
            callers.append(await call(GET % b""))
            assert await callers[-1].is_answered()
        assert await callers[0].is_dropped()
        callers[1].send(GET % b"")
        assert await callers[1].is_answered()
