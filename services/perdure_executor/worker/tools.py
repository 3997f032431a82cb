"""A worker that runs tools and middleware, and answers questions about the app's definitions."""

import asyncio
import contextlib
import contextvars
import functools
import itertools
import os
import signal
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from perdure._context import ToolRun, running
from perdure._definitions import App
from perdure._hosting import results
from perdure._hosting.files import portable
from perdure._hosting.tools import run_link
from perdure_contracts import limits
from perdure_contracts.entries import Remark
from perdure_contracts.payloads import Result
from perdure_contracts.secrets import SecretAccess
from perdure_contracts.web import HttpRequest
from perdure_contracts.worker import (
    OUT_OF_MEMORY,
    Check,
    Checked,
    Describe,
    Described,
    Done,
    Fetch,
    Message,
    Noted,
    Proceed,
    Run,
    Stop,
    ToWorker,
)
from perdure_executor.worker.channel import Channel
from perdure_executor.worker.courier import RunCourier
from perdure_executor.worker.packages import loaded_packages

_STACK_BYTES = 2 * limits.MIB  # Stacks count towards the memory limit, and the default is 8 MiB.


class ToolHost:
    def __init__(self, channel: Channel, app: App, root: Path | None) -> None:
        self._channel = channel
        self._app = app
        self._root = root
        self._runs: dict[int, asyncio.Task[Result]] = {}
        self._proceeding: dict[int, asyncio.Future[Result] | Future[Result]] = {}
        self._couriers: dict[int, RunCourier] = {}
        self._ids = itertools.count(1)

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        threading.stack_size(_STACK_BYTES)
        loop.set_default_executor(ThreadPoolExecutor(limits.TOOL_THREADS))
        _carry_context_into_threads()
        loop.add_reader(self._channel.fileno(), self._read)
        await asyncio.Future()

    def _read(self) -> None:
        try:
            for message in self._channel.receive():
                self._handle(message)
        except (EOFError, ConnectionError):
            # With its children, as the fork server may be killed before it can see to them.
            with contextlib.suppress(OSError):
                os.killpg(os.getpid(), signal.SIGKILL)
            os._exit(0)
        except MemoryError:
            os._exit(OUT_OF_MEMORY)

    def _read_until(self, reply: Future[Result]) -> None:
        # Taken off the loop, which may already be about to read what is read here.
        loop = asyncio.get_running_loop()
        loop.remove_reader(self._channel.fileno())
        while not reply.done():
            self._read()
        loop.add_reader(self._channel.fileno(), self._read)

    def _fetch(self, run: int, request: HttpRequest, reply: Future[Result]) -> None:
        fetch = Fetch(id=next(self._ids), run=run, request=request)
        self._proceeding[fetch.id] = reply
        self._channel.send(fetch)

    def _handle(self, message: ToWorker) -> None:
        match message:
            case Run():
                fetch = functools.partial(self._fetch, message.id)
                self._couriers[message.id] = RunCourier(fetch, self._read_until)
                task = self._runs[message.id] = asyncio.create_task(self._run(message))
                task.add_done_callback(functools.partial(self._reply, message.id))
            case Stop():
                if message.id in self._runs:
                    self._runs[message.id].cancel()
                    self._couriers[message.id].close()
            case Done():
                waiting = self._proceeding.pop(message.id)
                if message.result and not waiting.done():
                    waiting.set_result(message.result)
            case Check() | Describe():
                self._channel.send(self._answer(message))
            case _:
                self._channel.send(Done(id=message.id))

    def _answer(self, question: Check | Describe) -> Message:
        try:
            if isinstance(question, Describe):
                definitions = self._app.describe()
                definitions.packages = loaded_packages()
                return Described(id=question.id, definitions=definitions)
            signature = self._app.agents[question.agent_type].methods[question.method].signature
            args = signature.accept(question.args)
            return Checked(id=question.id, args=args, plain=signature.plain_types)
        except Exception as error:
            if results.is_out_of_memory(error):
                raise
            return Done(
                id=question.id, result=Result(outcome="error", error=results.failure(error))
            )

    async def _run(self, run: Run) -> Result:
        def note(note: Remark) -> None:
            self._channel.send(Noted(id=run.id, note=note))

        async def proceed(args: str) -> Result:
            request = Proceed(id=next(self._ids), run=run.id, args=args)
            reply = self._proceeding[request.id] = asyncio.Future()
            self._channel.send(request)
            return await reply

        secrets = run.secrets or SecretAccess()
        running.set(ToolRun(run.idempotency_key, self._root, note, secrets, self._couriers[run.id]))
        result = await run_link(self._app, run, proceed)
        sys.stdout.flush()
        if isinstance(result.result, str):
            result.result = portable(result.result, self._root)
        return result

    def _reply(self, run: int, task: asyncio.Task[Result]) -> None:
        del self._runs[run]
        self._couriers.pop(run).close()
        try:
            self._channel.hold(Done(id=run, result=None if task.cancelled() else task.result()))
            # Only while the next in line has finished too, so that no tool's code runs meanwhile.
            if not (self._runs and next(iter(self._runs.values())).done()):
                self._channel.flush()
        except MemoryError:
            os._exit(OUT_OF_MEMORY)


def _carry_context_into_threads() -> None:
    """So that `print`, `perdure.path` and the idempotency key work in a tool's own thread pool."""
    submit = ThreadPoolExecutor.submit

    def in_context(pool: ThreadPoolExecutor, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, contextvars.copy_context().run, work, *args, **kwargs)

    ThreadPoolExecutor.submit = in_context  # type: ignore[assignment]
