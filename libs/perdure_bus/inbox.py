"""Replies, taken as bytes straight from the connection's parser.

nats-py parses every header of every message, and then passes it through a queue and a task. For a
small frame that costs several times what reading the frame does.
"""

import asyncio
import itertools
from collections.abc import Callable
from typing import NamedTuple

from nats import errors
from nats.aio.client import Client
from nats.aio.subscription import Subscription

_WITH_STATUS = b"NATS/1.0 "
_NO_RESPONDERS = b"503"


class Raw(NamedTuple):
    subject: bytes
    reply: bytes
    headers: bytes
    body: bytes

    @property
    def status(self) -> bytes:
        """Only the server's own words have one, such as those that end a batch."""
        return self.headers[9:12] if self.headers.startswith(_WITH_STATUS) else b""

    def header(self, name: bytes) -> bytes | None:
        _, found, rest = self.headers.rpartition(b"\n%s:" % name)
        return rest.partition(b"\r")[0].strip() if found else None


Listener = Callable[[Raw], None]
"""It runs inside the connection's reader, so it must not raise."""


class _Taps:
    """Stands between a client's parser and the client."""

    def __init__(self, nats: Client) -> None:
        self.listeners: dict[int, Listener] = {}
        self.inbox = Inbox(nats)
        self._usual = nats._process_msg

    async def __call__(
        self, sid: int, subject: bytes, reply: bytes, body: bytes, headers: bytes
    ) -> None:
        if listener := self.listeners.get(sid):
            listener(Raw(subject, reply, headers or b"", body))
        else:
            await self._usual(sid, subject, reply, body, headers)


class Tap(NamedTuple):
    """A subscription whose messages go to a listener."""

    subscription: Subscription
    listeners: dict[int, Listener]

    async def close(self, nats: Client) -> None:
        del self.listeners[self.subscription._id]
        if not (nats.is_closed or nats.is_draining):
            await self.subscription.unsubscribe()


def _taps_of(nats: Client) -> _Taps:
    taps: object = nats._process_msg
    if not isinstance(taps, _Taps):
        taps = nats._process_msg = _Taps(nats)  # type: ignore[method-assign, assignment]
    return taps


def inbox_of(nats: Client) -> "Inbox":
    return _taps_of(nats).inbox


async def tap(nats: Client, subject: str, listener: Listener) -> Tap:
    taps, subscription = _taps_of(nats), await nats.subscribe(subject)
    taps.listeners[subscription._id] = listener
    return Tap(subscription, taps.listeners)


class Replies:
    """Those to one request: up to the first with a status, and no more than `most`."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._taken: list[Raw] = []
        self._loop = asyncio.get_running_loop()
        self._ended = self._loop.create_future()

    def take(self, reply: Raw) -> None:
        if not self._ended.done():
            self._taken.append(reply)
            if len(self._taken) == self._most or reply.headers.startswith(_WITH_STATUS):
                self._ended.set_result(None)

    async def within(self, seconds: float) -> list[Raw]:
        """All of them, or else those that have come by then."""
        timer = self._loop.call_later(seconds, self._give_up)
        try:
            await self._ended
        finally:
            timer.cancel()
        return self._taken

    def _give_up(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)


class Inbox:
    def __init__(self, nats: Client) -> None:
        self._nats = nats
        self._prefix = nats.new_inbox()
        self._numbers = itertools.count()
        self._waiting: dict[bytes, Replies] = {}
        self._tap: Tap | None = None
        self._opening = asyncio.Lock()

    async def ask(
        self, subject: str, body: bytes, seconds: float, headers: dict[str, str] | None = None
    ) -> Raw:
        """The one reply. It raises as `Client.request` does."""
        replies = await self.gather(subject, body, seconds, 1, headers)
        if not replies:
            raise errors.TimeoutError
        if replies[0].status == _NO_RESPONDERS:
            raise errors.NoRespondersError
        return replies[0]

    async def gather(
        self,
        subject: str,
        body: bytes,
        seconds: float,
        most: int,
        headers: dict[str, str] | None = None,
    ) -> list[Raw]:
        if self._tap is None:
            async with self._opening:
                self._tap = self._tap or await tap(self._nats, f"{self._prefix}.*", self._route)
        inbox = f"{self._prefix}.{next(self._numbers)}"
        replies = self._waiting[key := inbox.encode()] = Replies(most)
        try:
            await self._nats.publish(subject, body, inbox, headers)
            return await replies.within(seconds)
        finally:
            del self._waiting[key]

    def _route(self, reply: Raw) -> None:
        if replies := self._waiting.get(reply.subject):
            replies.take(reply)
