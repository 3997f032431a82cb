"""Getting a stream's stored messages, with JetStream's request API and no consumers."""

import asyncio
import base64
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import tenacity
from nats.aio.client import Client
from nats.js.api import StreamInfo
from nats.js.errors import APIError, ServiceUnavailableError

from perdure_bus.inbox import Raw, inbox_of
from perdure_contracts import limits
from perdure_contracts.frames import HASH_HEADER

ANSWER_SECONDS = 2.0
STORE_SECONDS = 2 * ANSWER_SECONDS
"""For JetStream's larger tasks. Short, since a request made during an election is just dropped."""
BATCH = 1000
DOUBT_SECONDS = 5
"""Several of the heartbeats from which a leader learns that it has been replaced."""

T = TypeVar("T")

NO_MESSAGE = 10037  # JetStream's error code
_HASH = HASH_HEADER.encode()


class Stored(NamedTuple):
    subject: str
    sequence: int
    body: bytes
    stated_hash: str
    """Only a frame has one."""


class Messages:
    """All but `batch` ask the stream's leader, so their answers are fresh.

    The exception is a leader that has been replaced and has yet to learn it, as after a freeze.
    """

    def __init__(self, nats: Client) -> None:
        self._nats = nats
        self.inbox = inbox_of(nats)
        self._batching = asyncio.Semaphore(limits.BATCHES_AT_ONCE)
        self._reading = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(limits.LEADER_READS_AT_ONCE)
        )
        """By stream, so that one without a leader holds up no other."""
        self._room = limits.BATCHES_BYTES
        """What the batches that are on their way have left for others."""

    async def last(self, stream: str, subject: str) -> Stored | None:
        return await self._from_leader(stream, {"last_by_subj": subject})

    async def next(self, stream: str, subject: str, after: int) -> Stored | None:
        return await self._from_leader(stream, {"seq": after + 1, "next_by_subj": subject})

    async def each(self, stream: str, subject: str = ">") -> AsyncIterator[Stored]:
        """One at a time, so this also serves for a stream that allows no direct gets."""
        after = 0
        while message := await self.next(stream, subject, after):
            after = message.sequence
            yield message

    async def bisect(
        self, stream: str, subject: str, holds: Callable[[Stored], bool]
    ) -> Stored | None:
        """The last message for which something holds, that also holds for all before it."""
        newest = await self.last(stream, subject)
        if newest is None or holds(newest):
            return newest
        found, low, high = None, 1, newest.sequence
        while low < high:
            middle = (low + high) // 2
            message = await self.next(stream, subject, middle - 1)
            if message and holds(message):
                found, low = message, message.sequence + 1
            else:
                high = middle
        return found

    async def batch(
        self, stream: str, subject: str, after: int, count: int = BATCH
    ) -> list[Stored]:
        """Some of the messages after a sequence. Only the leader is believed that there is none."""
        query = {"seq": after + 1, "next_by_subj": subject, "batch": count}
        async with self._batching:
            if messages := await self._direct(stream, query):
                return messages
            return [message] if (message := await self.next(stream, subject, after)) else []

    async def subjects(self, stream: str, pattern: str) -> set[str]:
        """They come 100,000 to a page, so one may be missed while others are being removed."""
        found: list[str] = []
        while True:
            query = {"subjects_filter": pattern, "offset": len(found)}
            page = await self._ask(f"STREAM.INFO.{stream}", query, STORE_SECONDS)
            if error := page.get("error"):
                APIError.from_error(error)
            total, info = page.get("total", 0), from_leader(StreamInfo.from_response(page))
            found += (listed := info.state.subjects or {})
            if not listed or len(found) >= total:
                return set(found)

    async def insist(self, find: Callable[[], Awaitable[T | None]]) -> T | None:
        """Look for what should be there. One answer that it is not may be a former leader's."""
        if (found := await find()) is not None or "cluster" not in self._nats._server_info:
            return found
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda found: found is None),
            wait=tenacity.wait_exponential(multiplier=0.05, max=1),
            stop=tenacity.stop_after_delay(DOUBT_SECONDS),
            retry_error_callback=lambda _: None,
        )

        async def look() -> T | None:
            return await find()

        return await retrying(look)

    async def _ask(self, operation: str, query: dict[str, Any], seconds: float) -> Any:
        request = json.dumps(query).encode()
        reply = await self.inbox.ask(f"$JS.API.{operation}", request, seconds)
        return json.loads(reply.body)

    async def _from_leader(self, stream: str, query: dict[str, Any]) -> Stored | None:
        # The wait for a turn counts too, or in an outage each would fail later than the last.
        async with asyncio.timeout(STORE_SECONDS), self._reading[stream]:
            answer = await self._ask(f"STREAM.MSG.GET.{stream}", query, ANSWER_SECONDS)
        if error := answer.get("error"):
            if error.get("err_code") == NO_MESSAGE:
                return None
            APIError.from_error(error)
        message = answer["message"]
        headers = base64.b64decode(message.get("hdrs", "")).decode(errors="replace")
        stated = headers.partition(f"{HASH_HEADER}: ")[2].partition("\r")[0]
        body = base64.b64decode(message.get("data", ""))
        return Stored(message["subject"], message["seq"], body, stated)

    async def _direct(self, stream: str, query: dict[str, Any]) -> list[Stored]:
        """As many as come from one replica without a gap. It may be behind, or die meanwhile."""
        # A direct get has no flow control: the server queues all of it, and hangs up if it must.
        share = max(self._room // 2, limits.SMALLEST_BATCH_BYTES)
        request = json.dumps(query | {"max_bytes": share}).encode()
        subject = f"$JS.API.DIRECT.GET.{stream}"
        self._room -= share
        try:
            replies = await self.inbox.gather(subject, request, STORE_SECONDS, query["batch"])
        finally:
            self._room += share
        return _gapless(replies)


def from_leader(info: StreamInfo) -> StreamInfo:
    """During an election any replica describes a stream, however far behind it is."""
    if info.cluster and not info.cluster.leader:
        raise ServiceUnavailableError
    return info


def _gapless(replies: list[Raw]) -> list[Stored]:
    """Up to the end of the batch, or to a reply that was lost with a connection."""
    messages, before = [], b"0"
    for reply in replies:
        if reply.status or (reply.header(b"Nats-Last-Sequence") or b"0") != before:
            break
        subject = reply.header(b"Nats-Subject") or b""
        before = reply.header(b"Nats-Sequence") or b""
        stated = (reply.header(_HASH) or b"").decode(errors="replace")
        messages.append(Stored(subject.decode(errors="replace"), int(before), reply.body, stated))
    return messages
