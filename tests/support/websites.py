"""HTTP servers on loopback that record what they are asked: a plain site, and a scripted model."""

import asyncio
import contextlib
import json
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import h11

from tests.support.waiting import eventually


class Visit(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    def json(self):
        return json.loads(self.body)


class Answer(NamedTuple):
    """`body` may be a list of chunks. A None among them drops the connection."""

    body: object = b""
    status: int = 200
    headers: tuple = ()


def as_json(value, status=200, headers=()):
    body = json.dumps(value).encode()
    return Answer(body, status, (("Content-Type", "application/json"), *headers))


class Site:
    """`answer(visit)` gives the reply. A visit that `hold` matches gets only the start of it."""

    def __init__(self, answer):
        self.answer = answer
        self.port = 0
        self.visits = []
        self.hold = lambda visit: False
        self.held = []
        self._released = asyncio.Event()

    @property
    def host(self):
        return f"127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"http://{self.host}"

    async def holding(self, count=1):
        await eventually(lambda: len(self.held) >= count, f"{count} requests to be held")

    def release(self):
        self.hold = lambda visit: False
        self._released.set()

    async def serve(self, reader, writer):
        connection = h11.Connection(h11.SERVER)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, h11.ProtocolError):
            if visit := await _read(connection, reader):
                self.visits.append(visit)
                await self._reply(connection, writer, visit)

    async def _reply(self, connection, writer, visit):
        body, status, headers = self.answer(visit)
        headers = [*headers, ("Connection", "close")]
        writer.write(connection.send(h11.Response(status_code=status, headers=headers)))
        for chunk in body if isinstance(body, list) else [body]:
            if chunk is None:
                return
            writer.write(connection.send(h11.Data(chunk)))
            await writer.drain()
            if self.hold(visit):
                self.held.append(visit)
                await self._released.wait()
        writer.write(connection.send(h11.EndOfMessage()))
        await writer.drain()


async def _read(connection, reader):
    body = b""
    while True:
        match event := connection.next_event():
            case h11.NEED_DATA:
                connection.receive_data(await reader.read(1 << 16))
            case h11.Request():
                head = event
            case h11.Data():
                body += event.data
            case h11.EndOfMessage():
                headers = {name.decode(): value.decode() for name, value in head.headers}
                return Visit(head.method.decode(), head.target.decode(), headers, body)
            case _:
                return None


@contextlib.asynccontextmanager
async def run_site(answer, tls=None):
    site = Site(answer)
    server = await asyncio.start_server(site.serve, "127.0.0.1", 0, ssl=tls)
    site.port = server.sockets[0].getsockname()[1]
    try:
        yield site
    finally:
        site.release()
        server.close()


def scripted_model(*steps):
    """OpenAI's chat completions. A step is a list of `(tool, arguments)`, or the final text.

    The step follows from the request alone, so a request that is sent again gets the same answer.
    """

    def answer(visit):
        request, number = visit.json(), step_of(visit)
        step, message = steps[number], {"role": "assistant"}
        if isinstance(step, str):
            message["content"] = step
        else:
            message["tool_calls"] = [_tool_call(number, n, *call) for n, call in enumerate(step)]
        reason = "stop" if isinstance(step, str) else "tool_calls"
        head = {"id": f"reply-{number}", "created": 1, "model": request["model"]}
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return as_json({**head, "object": "chat.completion", "choices": [choice]})
        choices = ({"delta": message}, {"delta": {}, "finish_reason": reason})
        chunks = (
            {**head, "object": "chat.completion.chunk", "choices": [{"index": 0, **choice}]}
            for choice in choices
        )
        events = [f"data: {data}\n\n".encode() for data in (*map(json.dumps, chunks), "[DONE]")]
        return Answer(events, headers=(("Content-Type", "text/event-stream"),))

    return answer


def step_of(visit):
    return sum(message["role"] == "assistant" for message in visit.json()["messages"])


def tool_results(visit):
    return [each["content"] for each in visit.json()["messages"] if each["role"] == "tool"]


def _tool_call(step, index, name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": index, "id": f"call-{step}-{index}", "type": "function", "function": function}
