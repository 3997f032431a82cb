"""The daemon's gate, for another process that lives long, such as a wrapped MCP server."""

import asyncio
import contextlib
import itertools
import socket
import time
from typing import TYPE_CHECKING, Any, Self

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.calls import Call
from perdure_contracts.record import Event
from perdure_guard import starting, weight, wire
from perdure_guard.decisions import Decision, Screened, Ticket
from perdure_guard.home import GuardHome

if TYPE_CHECKING:
    from perdure_guard.gate import Gate


class _Judging(Contract):
    call: Call
    patience: float
    answered: Ticket | None = None


class _Screening(Contract):
    call: Call
    ticket: Ticket
    result: Any
    failed: bool


async def answer_judge(gate: "Gate", body: bytes) -> bytes:
    asked = _Judging.model_validate_json(body)
    decision = await gate.judge(asked.call, patience=asked.patience, answered=asked.answered)
    return decision.model_dump_json().encode()


async def answer_screen(gate: "Gate", body: bytes) -> bytes:
    asked = _Screening.model_validate_json(body)
    screened = await gate.screen(asked.call, asked.ticket, asked.result, failed=asked.failed)
    return screened.model_dump_json().encode()


async def answer_note(gate: "Gate", body: bytes) -> bytes:
    await gate.note(Event.model_validate_json(body))
    return b""


class RemoteGate:
    """It decides in this process when the daemon is down, and for whatever is large.

    If that fails too, its methods raise, and the caller follows `GuardHome.fails_closed`.
    """

    def __init__(self, home: GuardHome) -> None:
        self._home = home
        self._link: _Link | None = None
        self._connecting = asyncio.Lock()
        self._next_attempt = 0.0
        self._own: Gate | None = None

    async def __aenter__(self) -> Self:
        await self._connected()
        return self

    async def __aexit__(self, *error: object) -> None:
        if self._link:
            self._link.close()
        if self._own:
            await self._own.inbox.flush()

    async def judge(
        self, call: Call, *, patience: float, answered: Ticket | None = None
    ) -> Decision:
        asked = _Judging(call=call, patience=patience, answered=answered)
        if (answer := await self._ask("judge", asked, call.args)) is not None:
            return Decision.model_validate_json(answer)
        return await (await self._own_gate()).judge(call, patience=patience, answered=answered)

    async def screen(
        self, call: Call, ticket: Ticket, result: Any, *, failed: bool = False
    ) -> Screened:
        asked = _Screening(call=call, ticket=ticket, result=result, failed=failed)
        if (answer := await self._ask("screen", asked, call.args, result)) is not None:
            return Screened.model_validate_json(answer)
        return await (await self._own_gate()).screen(call, ticket, result, failed=failed)

    async def note(self, event: Event) -> None:
        if await self._ask("note", event, event.details) is None:
            await (await self._own_gate()).note(event)

    async def _ask(self, kind: str, request: Contract, *values: object) -> bytes | None:
        if weight.weighs_over(limits.GUARD_DAEMON_BYTES, *values):
            return None
        # A `ValueError` is for what the wire's JSON cannot hold, such as a lone surrogate.
        with contextlib.suppress(OSError, ValueError):
            if link := await self._connected():
                return await link.ask(kind, request.model_dump_json().encode())
        return None

    async def _connected(self) -> "_Link | None":
        async with self._connecting:
            if self._link and self._link.is_open:
                return self._link
            if time.monotonic() >= self._next_attempt:
                try:
                    self._link = await _Link.open(self._home)
                except OSError:
                    self._next_attempt = time.monotonic() + 1
                    with contextlib.suppress(OSError):
                        starting.start(self._home)
        return self._link if self._link and self._link.is_open else None

    async def _own_gate(self) -> "Gate":
        if self._own is None:
            from perdure_guard.gate import Gate

            self._own = Gate(self._home)
        return self._own


class _Link:
    """One connection, with any number of requests in flight."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[bytes]] = {}
        self._heard_at = time.monotonic()
        self._tasks = [asyncio.create_task(self._read(reader)), asyncio.create_task(self._watch())]

    @classmethod
    async def open(cls, home: GuardHome) -> Self:
        link = await asyncio.to_thread(wire.connect, home, limits.GUARD_SILENCE_SECONDS)
        return cls(*await asyncio.open_connection(sock=socket.socket(fileno=link.detach())))

    @property
    def is_open(self) -> bool:
        return not self._writer.is_closing()

    async def ask(self, kind: str, body: bytes) -> bytes:
        if not self._waiting:
            self._heard_at = time.monotonic()
        number = next(self._numbers)
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._waiting[number] = answer
        self._writer.write(wire.frame(number, kind, body))
        try:
            return await answer
        except asyncio.CancelledError:
            if self.is_open:
                self._writer.write(wire.frame(number, wire.CANCEL))
            raise
        finally:
            del self._waiting[number]

    def close(self) -> None:
        self._writer.transport.abort()
        for task in self._tasks:
            task.cancel()
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(ConnectionError("The guard's daemon does not answer."))

    async def _read(self, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                number, kind, length = wire.read_head(await reader.readline())
                body, answer = await reader.readexactly(length), self._waiting.get(number)
                self._heard_at = time.monotonic()
                if answer is None or answer.done() or kind == wire.WORKING:
                    continue
                if kind == wire.OK:
                    answer.set_result(body)
                else:
                    answer.set_exception(wire.Refused(body.decode(errors="replace")))
        self.close()

    async def _watch(self) -> None:
        silent = 0
        # Counted in turns, since this process may itself have been the one that stood still.
        while silent < limits.GUARD_SILENCE_SECONDS:
            heard_at = self._heard_at
            await asyncio.sleep(1)
            silent = silent + 1 if self._waiting and heard_at == self._heard_at else 0
        self.close()
