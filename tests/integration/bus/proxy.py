"""A TCP proxy on loopback that loses what it is told to."""

import asyncio
import contextlib


class Proxy:
    def __init__(self, port):
        self._port = port
        self._writers = []
        self.cut_at_request = None
        self.cut_at_reply = None
        """Bytes at which the connection is cut, once, instead of passing them on."""
        self.on_cut = None
        self.cuts = 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"nats://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.close()

    async def _serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [to_client, to_server]
        await asyncio.gather(
            self._pass_on(from_client, to_server, "cut_at_request"),
            self._pass_on(from_server, to_client, "cut_at_reply"),
        )

    async def _pass_on(self, reader, writer, trigger):
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            while data := await reader.read(2**20):
                if (marker := getattr(self, trigger)) and marker in data:
                    setattr(self, trigger, None)
                    self.cuts += 1
                    if self.on_cut:
                        await self.on_cut()
                    return
                writer.write(data)
