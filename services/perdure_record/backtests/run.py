"""One backtest: its worker, and its place in the record. It moves only when a page is asked for."""

import asyncio
import contextlib
import os
import sys
import time
from asyncio.subprocess import PIPE, Process

from perdure_bus.messages import Messages
from perdure_bus.record import StoredBatch
from perdure_contracts import limits
from perdure_contracts.backtests import Page
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import SUBJECTS
from perdure_contracts.streams import RECORD
from perdure_record.backtests.messages import Brief, Reply
from perdure_record.batches import Batches, gone

_WORKER = "perdure_record.backtests.worker"
_MESSAGES_AT_ONCE = 200


class Run:
    def __init__(self, name: str, messages: Messages, batches: Batches) -> None:
        self.used = time.monotonic()
        self._name = name
        self._messages = messages
        self._batches = batches
        self._worker: Process | None = None
        self._turn = asyncio.Lock()
        self._left = range(0)
        self._sequence: int | None = None
        self._lines: list[bytes] = []
        """The first of those that are left, up to the end of the message at `_sequence`."""
        self._number = 0
        self._last: Page | None = None

    @property
    def is_working(self) -> bool:
        return self._last is None or self._last.cursor is not None

    def has_rested(self, seconds: float) -> bool:
        is_idle = time.monotonic() - self.used > seconds
        return is_idle and self._last is not None and not self._turn.locked()

    async def begin(self, brief: Brief, indexes: range, *, is_current: bool) -> Page:
        # It gets none of the service's keys.
        env = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
        self._worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", _WORKER),
            stdin=PIPE,
            stdout=PIPE,
            env=env,
            limit=limits.MESSAGE_BYTES,
        )
        page = await self._ask(brief.model_dump_json().encode())
        self._left, page.entries, page.is_current = indexes, len(indexes), is_current
        return self._turned(page)

    async def page(self, number: int) -> Page:
        """The next one, or the last one again, in case its answer was lost."""
        async with self._turn:
            assert self._last
            if number == self._number - 1:
                return self._last
            if number != self._number or not self.is_working:
                detail = "This backtest is at another page. Send the cursor of the page before."
                raise Refusal(Code.CONFLICT, detail)
            if not self._lines:
                await self._fetch()
            lines = b"\n".join([*self._some_lines(), b""])
            page, _ = await asyncio.gather(self._ask(lines), self._fetch_ahead())
            del self._lines[: page.read]
            self._left = self._left[page.read :]
            page.entries, page.is_current = self._last.entries, self._last.is_current
            page.read += self._last.read
            return self._turned(page)

    def end(self) -> None:
        if self._worker and self._worker.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self._worker.kill()

    def _turned(self, page: Page) -> Page:
        self._last, self._number, self.used = page, self._number + 1, time.monotonic()
        if self._left:
            page.cursor = f"{self._name}-{self._number}"
        else:
            self.end()
        return page

    def _some_lines(self) -> list[bytes]:
        return self._lines[: min(len(self._left), limits.BACKTEST_PAGE_ENTRIES)]

    async def _fetch_ahead(self) -> None:
        """While the worker judges. What fails here is left for the page that needs it to meet."""
        if len(self._lines) < min(len(self._left), 2 * limits.BACKTEST_PAGE_ENTRIES):
            with contextlib.suppress(Exception):
                await self._fetch()

    async def _fetch(self) -> None:
        if self._sequence is None:
            self._sequence = (await self._batches.holding(self._left.start)).sequence - 1
        found = await self._messages.batch(RECORD, SUBJECTS, self._sequence, _MESSAGES_AT_ONCE)
        if not found or found[-1].sequence != self._sequence + len(found):
            raise gone(self._sequence + 1)
        for batch in map(StoredBatch, found):
            self._sequence = batch.sequence
            self._lines += batch.lines[max(0, self._left.start - batch.head.first) :]
            await asyncio.sleep(0)

    async def _ask(self, lines: bytes) -> Page:
        assert self._worker
        assert self._worker.stdin
        assert self._worker.stdout
        line = b""
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            async with asyncio.timeout(limits.SLOW_REQUEST_SECONDS):
                self._worker.stdin.write(lines + b"\n")
                line = await self._worker.stdout.readline()
        reply = Reply.model_validate_json(line) if line.endswith(b"\n") else Reply()
        if reply.page:
            return reply.page
        self.end()
        if reply.problem:
            raise Refusal(reply.problem.code, reply.problem.detail)
        detail = "The backtest's process has failed. See the record service's log, and begin again."
        raise Refusal(Code.INTERNAL, detail)
