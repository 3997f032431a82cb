"""A stdio server's process, started again when a request finds that it has ended."""

import asyncio
import contextlib
import secrets
import shlex
import shutil
import sys
from asyncio.subprocess import PIPE, Process, SubprocessStreamProtocol

from perdure_contracts import limits, mcp
from perdure_contracts.mcp import Json
from perdure_guard.mcp import messages
from perdure_guard.mcp.lines import LONGEST, Overlong, lines
from perdure_guard.mcp.stdio import Bridge, Down
from perdure_guard.recent import Recent


class Handshake:
    """What a client of an earlier revision has told the server, and will not say again."""

    def __init__(self) -> None:
        self.opening: Json | None = None
        self.rest: Recent[str, Json] = Recent(limits.MCP_OPEN_REQUESTS)

    def see(self, message: Json) -> None:
        uri = mcp.part(message, "params").get("uri")
        match message.get("method"):
            case "initialize":
                self.opening = message
                self.rest.clear()
            case "notifications/initialized" | "logging/setLevel" as method:
                self.rest[method] = message
            case "resources/subscribe":
                self.rest[f"watch {uri}"] = message
            case "resources/unsubscribe":
                self.rest.pop(f"watch {uri}", None)


class Child:
    def __init__(self, name: str, command: list[str], bridge: Bridge) -> None:
        self._name = name
        self._command = _runnable(command)
        self._bridge = bridge
        self._handshake = Handshake()
        self._starting = asyncio.Lock()
        self._process: Process | None = None
        self._reading: asyncio.Task[None] | None = None
        self._ending = ""
        self._is_replaying = False
        self._replay_id = f"perdure-{secrets.token_hex(8)}"
        self._replayed: asyncio.Future[Json | None] | None = None

    async def ready(self, body: list[Json]) -> None:
        async with self._starting:
            if self._process:
                return
            if self._reading and not any(map(messages.is_request, body)):
                raise Down(self._ending)
            await self._start()
            if not any(message.get("method") == "initialize" for message in body):
                self._is_replaying = True
                try:
                    await self._replay()
                finally:
                    self._is_replaying = False

    def write(self, line: bytes, body: list[Json]) -> None:
        for message in body:
            self._handshake.see(message)
        self._write(line)

    def _write(self, line: bytes) -> None:
        # If it is closed, the server is ending, and the client will be told.
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(line + b"\n")

    async def drain(self) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(ConnectionError):
                await self._process.stdin.drain()

    async def stop(self, patience: float) -> None:
        if self._process:
            await _end(self._process, patience)
        if self._reading:
            await asyncio.wait([self._reading], timeout=limits.MCP_FINISH_SECONDS)

    async def _start(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            transport, protocol = await loop.subprocess_exec(
                lambda: _Pipes(LONGEST, loop), *self._command, stdin=PIPE, stdout=PIPE, stderr=None
            )
        except OSError as error:
            raise Down(
                f"The MCP server {self._name} could not be started: {self._command[0]}: "
                f"{error.strerror}. Correct its command in the client's settings."
            ) from None
        self._process = Process(transport, protocol, loop)
        self._reading = asyncio.create_task(self._read(self._process))

    async def _replay(self) -> None:
        if (opening := self._handshake.opening) is None:
            return
        process = self._process
        assert process
        for message in (opening, *self._handshake.rest.values()):
            if not messages.is_request(message):
                self._write(mcp.encode(message))
                continue
            answer = await self._ask(message)
            if answer is None or (message is opening and "result" not in answer):
                await self.stop(0)
                raise Down(
                    f"The MCP server {self._name} is down: it was started again, but did not "
                    f"complete the handshake ({_how(process)}). See its log, then try again."
                )

    async def _ask(self, request: Json) -> Json | None:
        if self._process is None:
            return None
        self._replayed = asyncio.get_running_loop().create_future()
        self._write(mcp.encode(request | {"id": self._replay_id}))
        try:
            return await asyncio.wait_for(self._replayed, limits.MCP_START_SECONDS)
        except TimeoutError:
            return None
        finally:
            self._replayed = None

    async def _read(self, process: Process) -> None:
        assert process.stdout
        output = (line async for line in lines(process.stdout) if not self._ends_replay(line))
        await self._bridge.deliver_all(output)
        async with contextlib.AsyncExitStack() as stack:
            if not self._is_replaying:
                # A request that comes now must wait for the next process, not go to this one.
                await stack.enter_async_context(self._starting)
            await _end(process, limits.MCP_STOP_SECONDS)
            self._process = None
            self._ending = (
                f"The MCP server {self._name} ended ({_how(process)}) before it answered, so a "
                "call may or may not have had its effect. The next request starts it again."
            )
            self._bridge.lose(self._ending)
        if self._replayed and not self._replayed.done():
            self._replayed.set_result(None)
        if process.returncode:
            print(f"The MCP server {self._name} ended ({_how(process)}).", file=sys.stderr)

    def _ends_replay(self, line: bytes | Overlong) -> bool:
        if self._replayed is None or self._replayed.done() or isinstance(line, Overlong):
            return False
        message = mcp.part(messages.loosely(line))
        if message.get("id") == self._replay_id:
            self._replayed.set_result(message)
        return self._replayed.done()


def _runnable(command: list[str]) -> list[str]:
    """Some clients take a whole command line for the program, and on Windows `npx` for npx.cmd."""
    program, *args = command
    if sys.platform == "win32":
        return [shutil.which(program) or program, *args]
    if not shutil.which(program):
        with contextlib.suppress(ValueError):
            if (words := shlex.split(program)) and shutil.which(words[0]):
                return [*words, *args]
    return command


class _Pipes(SubprocessStreamProtocol):
    """A child of the server may keep its output open. That must not hide the server's end."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._close = transport.close

    def process_exited(self) -> None:
        super().process_exited()
        asyncio.get_running_loop().call_later(limits.MCP_STOP_SECONDS, self._close)


async def _end(process: Process, patience: float) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        await _exit_of(process, patience)
    finally:
        for force in (process.terminate, process.kill):
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    force()
                await _exit_of(process, limits.MCP_STOP_SECONDS)


async def _exit_of(process: Process, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), seconds)


def _how(process: Process) -> str:
    status = process.returncode or 0
    return f"signal {-status}" if status < 0 else f"exit status {status}"
