"""One worker process, and the conversation with it. Nothing that it says is taken on trust."""

import asyncio
import contextlib
import itertools
import logging
import os
import signal
from collections.abc import Callable
from typing import cast

import psutil
from prometheus_client import Gauge
from pydantic import TypeAdapter

from perdure_contracts import limits
from perdure_contracts.payloads import cut_mark
from perdure_contracts.worker import (
    OUT_OF_MEMORY,
    Fetch,
    FromWorker,
    Message,
    Noted,
    Ping,
    Proceed,
    take_messages,
)
from perdure_executor.workers.forks import ForkServer

log = logging.getLogger(__name__)

Unasked = Proceed | Fetch | Noted
"""What a worker says during a run, and not in reply."""

_FROM_WORKER: TypeAdapter[FromWorker] = TypeAdapter(FromWorker)
_WORKERS = Gauge("perdure_workers", "Worker processes of this executor.")
_TICK_SECONDS = 0.25


class WorkerLost(Exception):
    """The worker ended. The text completes the sentence "The worker ..."."""

    def __init__(self, how: str, *, shared: bool) -> None:
        super().__init__(how)
        self.shared = shared
        """If so, the fault may be someone else's."""


class Worker(asyncio.Protocol):
    def __init__(self, forks: ForkServer, *, memory_bytes: int) -> None:
        self.shared = False
        self.users = 0
        self.retired = False
        """Set once it should get no new work."""
        self.patience: float | None = None
        """Once it has started: how many seconds it may stay silent while it owes a reply."""
        self.may_block = False
        """If set, silence counts against it only while it uses the CPU."""
        self.saw_secrets = False
        """If set, its raw output is not for the service's log."""
        self.listeners: dict[int, Callable[[Unasked], None]] = {}
        self.exited = asyncio.Event()
        self._forks = forks
        self._memory_bytes = memory_bytes
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._buffer = bytearray()
        self._outgoing: list[bytes] = []
        self._output = b""
        self._output_bytes = 0
        self._replies: dict[int, asyncio.Future[FromWorker]] = {}
        self._ids = itertools.count(1)
        self._how: str | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._silence = self._cpu_seconds = 0.0
        self._ticks_silent = 0
        self._fork = forks.fork(self._on_exit)
        os.set_blocking(self._fork.output, False)
        self._loop.add_reader(self._fork.output, self._read_output)
        _WORKERS.inc()

    @property
    def alive(self) -> bool:
        return self._how is None and not self.exited.is_set()

    @property
    def blocked(self) -> bool:
        """Whether it has left a ping unanswered for a tick."""
        return self._ticks_silent > 1

    async def connect(self) -> None:
        await self._loop.create_unix_connection(lambda: self, sock=self._fork.connection)

    def tell(self, message: Message) -> None:
        """What it is told in one turn of the loop goes in one write, and wakes it once."""
        if not self._outgoing:
            self._loop.call_soon(self._write)
        self._outgoing.append(message.encode())

    def ask(self, request: Message) -> asyncio.Future[FromWorker]:
        """The reply to come, or else `WorkerLost`."""
        request.id = next(self._ids)
        self.tell(request)
        return self.expect(request.id)

    def expect(self, request: int) -> asyncio.Future[FromWorker]:
        reply: asyncio.Future[FromWorker] = self._loop.create_future()
        if self.exited.is_set():
            reply.set_exception(self.lost())
            return reply
        self._replies[request] = reply
        if self._watchdog is None:
            self._silence = 0
            self._watchdog = self._loop.call_later(_TICK_SECONDS, self._watch)
        return reply

    def kill(self, how: str = "was no longer needed") -> WorkerLost:
        if self.alive:
            self._how = how
            self._forks.kill(self._fork)
        return self.lost()

    def lost(self) -> WorkerLost:
        return WorkerLost(self._how or "ended", shared=self.shared)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._forks.kill(self._fork)

    def data_received(self, data: bytes) -> None:
        if not self.alive:
            return
        self._silence = self._ticks_silent = 0
        self._buffer += data
        try:
            messages = [_FROM_WORKER.validate_json(body) for body in take_messages(self._buffer)]
        except ValueError:
            self.kill("sent something that is not a message")
            return
        for message in messages:
            if isinstance(message, Unasked):
                run = message.id if isinstance(message, Noted) else message.run
                if listener := self.listeners.get(run):
                    listener(message)
            elif (reply := self._replies.pop(message.id, None)) and not reply.done():
                reply.set_result(message)

    def _write(self) -> None:
        outgoing, self._outgoing = self._outgoing, []
        if self._transport and not self._transport.is_closing():
            self._transport.writelines(outgoing)

    def _watch(self) -> None:
        """Counts ticks, not time, so that a frozen executor does not blame its workers."""
        self._watchdog = None
        if not self._replies or not self.alive:
            return
        self._ticks_silent += 1
        if self.patience and self._ticks_silent == 1:
            self.tell(Ping())
        elif not self.may_block or self._is_computing():
            self._silence += _TICK_SECONDS
        if self.patience and self._silence > self.patience:
            self.kill(f"ran for more than {self.patience:g} s without an await that waited")
        elif not self.patience and self._silence > limits.WORKER_START_SECONDS:
            self.kill(f"took more than {limits.WORKER_START_SECONDS} s to import the app")
        else:
            self._watchdog = self._loop.call_later(_TICK_SECONDS, self._watch)

    def _is_computing(self) -> bool:
        before = self._cpu_seconds
        with contextlib.suppress(psutil.Error):
            self._cpu_seconds = sum(psutil.Process(self._fork.pid).cpu_times()[:2])
        return self._cpu_seconds > before

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if data := os.read(self._fork.output, 1 << 16):
                self._output_bytes += len(data)
                self._output = (self._output + data)[-limits.WORKER_OUTPUT_BYTES :]
            else:
                self._loop.remove_reader(self._fork.output)

    def _on_exit(self, status: int | None) -> None:
        self._read_output()
        self._loop.remove_reader(self._fork.output)
        os.close(self._fork.output)
        if self._transport:
            self._transport.abort()
        if status is None:
            self._how, self.shared = self._how or "ended with the fork server", True
        elif self._how is None:
            self._how = self._describe(status)
            log.warning("Worker %s %s.", self._fork.pid, self._how, extra={"output": self._last()})
        self.exited.set()
        _WORKERS.dec()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(self.lost())
        self._replies.clear()

    def _last(self) -> str:
        lost = self._output_bytes - len(self._output)
        output = (cut_mark(lost) if lost else "") + self._output.decode(errors="replace")
        return "(withheld)" if self.saw_secrets else output

    def _describe(self, status: int) -> str:
        if status == OUT_OF_MEMORY:
            return f"ran out of its {self._memory_bytes // limits.MIB} MiB of memory"
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"
