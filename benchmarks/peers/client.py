"""The one HTTP client of every race. It shares the cores with what it calls, so it does little."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

import httptools

from perdure_cli.stack.ports import LOOPBACK


class Connection:
    """Kept alive, with one request at a time."""

    def __init__(self, port: int, headers: Mapping[str, str] | None = None) -> None:
        self._port = port
        fields = {"host": f"{LOOPBACK}:{port}", "content-type": "application/json"}
        fields |= headers or {}
        self._head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self._parser = httptools.HttpResponseParser(self)
        self._body, self._status = b"", 0

    async def __aenter__(self) -> "Connection":
        self._reader, self._writer = await asyncio.open_connection(LOOPBACK, self._port)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def post(self, path: str, document: object) -> Any:
        body = json.dumps(document)
        request = f"POST {path} HTTP/1.1\r\n{self._head}content-length: {len(body)}\r\n\r\n{body}"
        self._body, self._status = b"", 0
        self._writer.write(request.encode())
        while not self._status:
            if not (data := await self._reader.read(1 << 16)):
                raise ConnectionResetError(f"The server hung up on {path}.")
            self._parser.feed_data(data)
        if self._status >= 300:
            raise RuntimeError(f"{path} was answered {self._status}: {self._body[:500]!r}")
        return json.loads(self._body)

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        self._status = self._parser.get_status_code()
