"""HTTP/1.1 to the server behind a route, with connections kept for reuse.

httpx takes about as long for one request as the guard may add in all, so this drives the parser
itself. It never sends a request twice, and puts no limit on the wait for an answer: the client has
its own, and ends the request by leaving.
"""

import asyncio
import base64
import contextlib
import functools
import ssl
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

import httptools

from perdure_contracts import limits, names
from perdure_guard.loopback.headers import Fields, by_name

_READ_BYTES = 256 * limits.KIB
_BROKEN = (OSError, EOFError, httptools.HttpParserError, httptools.HttpParserUpgrade)


class Unreachable(Exception):
    """Its text names the host and never the URL, which may hold a key."""


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class Answer:
    """The methods named `on_` are the parser's."""

    def __init__(self, connection: Connection, host: str, *, has_body: bool = True) -> None:
        self.status = 0
        self.fields: Fields = []
        self.headers: dict[str, str] = {}
        self.is_reusable = False
        self._reader = connection.reader
        self._host = host
        self._is_whole = False
        self._has_body = has_body
        self._chunks: list[bytes] = []
        self._size = 0
        self._parser = httptools.HttpResponseParser(self)

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.fields.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) < 200:
            self.fields = []
        elif not self.status:
            self.status, self.headers = status, by_name(self.fields)
            self._is_whole = not self._has_body

    def on_body(self, chunk: bytes) -> None:
        if not self._is_whole:
            self._chunks.append(chunk)
            self._size += len(chunk)

    def on_message_complete(self) -> None:
        if self.status:
            self.is_reusable = not self._is_whole and self._parser.should_keep_alive()
            self._is_whole = True

    async def read_head(self) -> None:
        size = 0
        while not self.status:
            if size > limits.UPSTREAM_HEAD_BYTES:
                raise Unreachable(f"{self._host} sent headers without end.")
            size += await self._read()

    async def chunks(self) -> AsyncIterator[bytes]:
        """As they arrive."""
        while self._chunks or not self._is_whole:
            if self._chunks:
                arrived, self._chunks = self._chunks, []
                yield b"".join(arrived)
            else:
                await self._read()

    async def body(self, limit: int) -> bytes:
        while self._size <= limit and not self._is_whole:
            await self._read()
        if self._size > limit:
            raise Unreachable(f"The answer of {self._host} is larger than {limit:,} bytes.")
        return b"".join(self._chunks)

    async def _read(self) -> int:
        try:
            if data := await self._reader.read(_READ_BYTES):
                self._parser.feed_data(data)
            elif self.status and not self.headers.keys() & {"content-length", "transfer-encoding"}:
                self._is_whole = True
            else:
                raise EOFError("it closed the connection")
        except _BROKEN as error:
            raise Unreachable(f"{self._host} did not finish its answer: {_why(error)}.") from None
        return len(data)


class Upstream:
    def __init__(self) -> None:
        self._idle: dict[tuple[str, str], dict[Connection, asyncio.TimerHandle]] = {}

    @contextlib.asynccontextmanager
    async def ask(
        self,
        method: str,
        url: str,
        fields: Fields,
        body: bytes | AsyncIterator[bytes] = b"",
        reach: Callable[[SplitResult], Awaitable[Connection]] | None = None,
    ) -> AsyncIterator[Answer]:
        """A body that is not `bytes` is chunked, unless `fields` gives its length."""
        target = urlsplit(url)
        idle = self._idle.setdefault((target.scheme, target.netloc), {})
        connection, answer = _take(idle) or await (reach or connect)(target), None
        try:
            await _send(connection.writer, method, target, fields, body)
            answer = Answer(connection, target.netloc, has_body=method != "HEAD")
            await answer.read_head()
            yield answer
        finally:
            if answer and answer.is_reusable and len(idle) < limits.UPSTREAM_IDLE_CONNECTIONS:
                later = asyncio.get_running_loop().call_later
                idle[connection] = later(limits.UPSTREAM_IDLE_SECONDS, _drop, idle, connection)
            else:
                connection.writer.transport.abort()

    def close(self) -> None:
        for idle in self._idle.values():
            for connection in list(idle):
                _drop(idle, connection)


@functools.lru_cache(limits.UPSTREAM_IDLE_CONNECTIONS)
def is_loopback(url: str) -> bool:
    with contextlib.suppress(ValueError):
        return names.is_loopback(urlsplit(url).hostname or "")
    return False


def _take(idle: dict[Connection, asyncio.TimerHandle]) -> Connection | None:
    while idle:
        connection, timer = idle.popitem()
        timer.cancel()
        if not connection.reader.at_eof() and not connection.writer.is_closing():
            return connection
        connection.writer.transport.abort()
    return None


def _drop(idle: dict[Connection, asyncio.TimerHandle], connection: Connection) -> None:
    idle.pop(connection).cancel()
    connection.writer.transport.abort()


async def _send(
    writer: asyncio.StreamWriter,
    method: str,
    target: SplitResult,
    fields: Fields,
    body: bytes | AsyncIterator[bytes],
) -> None:
    """If the server stops listening, reading its answer will say why."""
    if writer.is_closing():
        return
    path = (target.path or "/") + (f"?{target.query}" if target.query else "")
    head = f"{method} {path} HTTP/1.1\r\nhost: {target.netloc}\r\n".encode("latin-1")
    head += b"".join(b"%s: %s\r\n" % field for field in fields)
    if isinstance(body, bytes):
        length = b"content-length: %d\r\n" % len(body) if body or method == "POST" else b""
        writer.write(b"".join((head, length, b"\r\n", body)))
        return
    is_chunked = all(name != b"content-length" for name, _ in fields)
    writer.write(head + (b"transfer-encoding: chunked\r\n\r\n" if is_chunked else b"\r\n"))
    with contextlib.suppress(OSError):
        async for chunk in body:
            if writer.is_closing():
                return
            writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if is_chunked else chunk)
            await writer.drain()
        if is_chunked and not writer.is_closing():
            writer.write(b"0\r\n\r\n")


async def connect(target: SplitResult) -> Connection:
    is_secure = target.scheme == "https"
    try:
        async with asyncio.timeout(limits.UPSTREAM_CONNECT_SECONDS):
            if is_secure and (proxy := _proxy_for(target)):
                return await _tunnel(proxy, target)
            port = target.port or (443 if is_secure else 80)
            tls = _trust() if is_secure else None
            return Connection(*await asyncio.open_connection(target.hostname, port, ssl=tls))
    except (OSError, ValueError) as error:
        raise Unreachable(
            f"{target.netloc} cannot be reached: {_why(error)}. Check that it is up, and try again."
        ) from None


def _proxy_for(target: SplitResult) -> SplitResult | None:
    proxy = urllib.request.getproxies().get("https")
    if not proxy or is_loopback(target.geturl()) or urllib.request.proxy_bypass(target.netloc):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


async def _tunnel(proxy: SplitResult, target: SplitResult) -> Connection:
    if proxy.scheme != "http":
        raise ValueError("HTTPS_PROXY must begin with http://")
    connection = Connection(*await asyncio.open_connection(proxy.hostname, proxy.port or 80))
    authority = target.netloc if target.port else f"{target.netloc}:443"
    head = f"CONNECT {authority} HTTP/1.1\r\nhost: {authority}\r\n"
    if proxy.username:
        login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode())
        head += f"proxy-authorization: Basic {login.decode()}\r\n"
    try:
        connection.writer.write(f"{head}\r\n".encode())
        answer = Answer(connection, "The proxy in HTTPS_PROXY", has_body=False)
        await answer.read_head()
        if answer.status != 200:
            raise ValueError(f"the proxy in HTTPS_PROXY answered {answer.status}")
        await connection.writer.start_tls(_trust(), server_hostname=target.hostname)
    except BaseException:
        connection.writer.transport.abort()
        raise
    return connection


@functools.cache
def _trust() -> ssl.SSLContext:
    """The system's certificates, or those that `SSL_CERT_FILE` names."""
    return ssl.create_default_context()


def _why(error: Exception) -> str:
    return str(error).rstrip(".") or "it took too long"
