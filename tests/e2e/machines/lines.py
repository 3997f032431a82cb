"""The network between a machine and its gateway."""

import asyncio
import contextlib
import threading
from urllib.parse import urlsplit


class Line:
    """Forwards to a port on loopback, from a thread of its own. `tls` is a server's context."""

    def __init__(self, url, tls=None):
        self._port, self._tls, self._writers = urlsplit(url).port, tls, set()
        self._state = "whole"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls))
        port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{port}"
        return self

    def __exit__(self, *error):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def set(self, state):
        """`whole`, `cut`, `silent` (takes all, says nothing) or `deaf` (loses the answers)."""
        self._run(self._set(state))

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _set(self, state):
        self._state = state
        for writer in self._writers:
            if not writer.is_closing():  # Python 3.11.2 cannot abort closed TLS.
                writer.transport.abort()

    async def _close(self):
        self._server.close()
        await self._set("cut")
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        with contextlib.suppress(OSError), contextlib.closing(writer):
            if self._state == "silent":
                await reader.read()
            elif self._state != "cut":
                answers, onward = await asyncio.open_connection("127.0.0.1", self._port)
                await asyncio.gather(self._pass(reader, onward), self._pass(answers, writer, True))

    async def _pass(self, reader, writer, is_answer=False):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while (data := await reader.read(65536)) and not (is_answer and self._state == "deaf"):
                writer.write(data)
                await writer.drain()
