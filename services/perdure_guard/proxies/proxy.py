"""One provider's API behind the guard. Nothing is read until the answer has been passed on."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_guard.decisions import Gating
from perdure_guard.loopback.headers import Fields, passed_on
from perdure_guard.loopback.inbound import Inbound
from perdure_guard.loopback.upstream import Upstream
from perdure_guard.proxies.copies import READABLE_ENCODINGS, Copy
from perdure_guard.proxies.exchanges import Exchange, Reader, keys_in
from perdure_guard.proxies.sightings import Watcher
from perdure_guard.routes import Route

_log = logging.getLogger(__name__)


class Proxy:
    def __init__(
        self, route: Route, gate: Gating, upstream: Upstream, watcher: Watcher | None
    ) -> None:
        self.route = route
        self._gate = gate
        self._upstream = upstream
        self._watcher = watcher
        self._reader = Reader(route)
        self._unread: deque[Exchange] = deque()
        self._recording: asyncio.Task[None] | None = None

    async def serve(self, inbound: Inbound, rest: str) -> None:
        url = self.route.upstream.rstrip("/") + rest + (inbound.query and f"?{inbound.query}")
        keys = keys_in(inbound.headers, inbound.query)
        exchange = Exchange(inbound.method, rest, keys, Copy(inbound.headers))
        fields = _asking_for_what_we_read(passed_on(inbound.fields))
        has_body = inbound.headers.keys() & {"content-length", "transfer-encoding"}
        body = _copied(inbound.chunks(), exchange.request) if has_body else await inbound.body(0)
        try:
            async with self._upstream.ask(inbound.method, url, fields, body) as answer:
                exchange.status, exchange.response = answer.status, Copy(answer.headers)
                await inbound.begin(answer.status, passed_on(answer.fields))
                async for chunk in _copied(answer.chunks(), exchange.response):
                    await inbound.write(chunk)
                exchange.is_whole = True
                await inbound.end()
        finally:
            exchange.ended = now()
            self._queue(exchange)

    def _queue(self, exchange: Exchange) -> None:
        waiting = sum(each.request.kept + each.response.kept for each in self._unread)
        if waiting > limits.PROXY_QUEUED_BYTES:
            # The traffic must not wait for the record. The entry says that its bodies are absent.
            exchange.request.drop()
            exchange.response.drop()
        self._unread.append(exchange)
        if self._recording is None or self._recording.done():
            self._recording = asyncio.create_task(self._record())

    async def _record(self) -> None:
        while self._unread:
            try:
                event, sighting = await asyncio.to_thread(self._reader.read, self._unread.popleft())
                await self._gate.note(event)
                if self._watcher and (sighting.asked or sighting.answered):
                    self._watcher(sighting)
            except Exception as error:  # noqa: BLE001 - its text might quote the traffic
                kind = type(error).__name__
                _log.error("An exchange with %s was not recorded: %s.", self.route.kind, kind)

    async def finish(self) -> None:
        if self._recording:
            await self._recording


async def _copied(chunks: AsyncIterator[bytes], copy: Copy) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        copy.add(chunk)
        yield chunk


def _asking_for_what_we_read(fields: Fields) -> Fields:
    """Brotli and Zstandard are taken off the client's list, or no token could be counted."""

    def narrowed(offer: bytes) -> bytes:
        offers = offer.decode("latin-1").split(",")
        kept = (o for o in offers if o.partition(";")[0].strip().lower() in READABLE_ENCODINGS)
        return ",".join(kept).strip().encode("latin-1") or b"identity"

    return [(n, narrowed(v) if n == b"accept-encoding" else v) for n, v in fields]
