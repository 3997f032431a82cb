"""Hands a tool's requests that carry a secret to the executor, from any thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

from perdure_contracts.payloads import Result
from perdure_contracts.web import HttpRequest

_OVER = Result.failed("error", "ReadError", "The call that made this request has ended.")


class RunCourier:
    """`send` asks the executor, and `read_until` serves the socket until a reply has come."""

    def __init__(
        self,
        send: Callable[[HttpRequest, Future[Result]], None],
        read_until: Callable[[Future[Result]], None],
    ) -> None:
        self._send = send
        self._read_until = read_until
        self._open: set[Future[Result]] | None = set()
        self._lock = threading.Lock()

    async def fetch(self, request: HttpRequest) -> Result:
        return await asyncio.wrap_future(self._ask(request))

    def fetch_blocking(self, request: HttpRequest) -> Result:
        reply = self._ask(request)
        if threading.current_thread() is threading.main_thread():
            self._read_until(reply)  # An async tool has blocked the loop that would do the reading.
        return reply.result()

    def close(self) -> None:
        """The executor answers nothing more for this run, and no thread may be left waiting."""
        with self._lock:
            waiting, self._open = self._open or (), None
        for reply in waiting:
            if not reply.done():
                reply.set_result(_OVER)

    def _ask(self, request: HttpRequest) -> Future[Result]:
        reply: Future[Result] = Future()
        reply.set_running_or_notify_cancel()
        with self._lock:
            if self._open is None:
                reply.set_result(_OVER)
                return reply
            self._open = {each for each in self._open if not each.done()} | {reply}
        self._send(request, reply)
        return reply
