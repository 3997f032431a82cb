"""Reading and appending frames, with JetStream's request API and no consumers."""

import asyncio
import base64
import itertools
import json
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from nats.js.errors import APIError
from pydantic import ValidationError

from perdure_bus.patience import Patience, is_passing
from perdure_contracts import limits
from perdure_contracts.entries import Entry
from perdure_contracts.frames import HASH_HEADER, BrokenChain, Head, Lineage, decode_frame, follow
from perdure_contracts.names import AgentId
from perdure_contracts.streams import Layout

_ACK_SECONDS = 2.0
_BATCH_FRAMES = 1000

# JetStream's error codes
_NO_MESSAGE = 10037
_WRONG_LAST_SEQUENCE = 10071
_EARLIER_APPEND_IN_FLIGHT = 10164


class StoredFrame(NamedTuple):
    subject: str
    sequence: int
    body: bytes
    stated_hash: str


class Superseded(Exception):
    """Someone else appended to the log first."""


class LogStore:
    def __init__(self, nats: Client, layout: Layout) -> None:
        self._nats = nats
        self._layout = layout
        self._inbox = nats.new_inbox()
        self._batches: dict[str, asyncio.Queue[Msg]] = {}
        self._batch_numbers = itertools.count()

    async def open(self) -> None:
        async def route(message: Msg) -> None:
            if batch := self._batches.get(message.subject):
                batch.put_nowait(message)

        await self._nats.subscribe(f"{self._inbox}.*", cb=route, pending_bytes_limit=0)

    async def read(
        self, agent: AgentId, head: Head | None = None, *, batch: int = _BATCH_FRAMES
    ) -> AsyncIterator[tuple[Head, list[Entry]]]:
        """The frames after `head`, each checked against the chain, up to the leader's last.

        They are fetched `batch` at a time. Raises `BrokenChain` at the first that does not follow.
        """
        head = head or Head()
        last = await self.last_sequence(agent)
        retry = Patience(limits.REQUEST_SECONDS)
        stream = self._stream_of(agent)
        while head.sequence < last:
            frames = await retry(self._next, stream, agent.subject, head.sequence, batch)
            if not frames:
                raise BrokenChain(f"the frames after stream sequence {head.sequence} have gone")
            for frame in frames:
                head, entries = follow(head, frame.sequence, frame.body, frame.stated_hash)
                yield head, entries

    async def lineage(self, agent: AgentId, sequence: int | None = None) -> Lineage | None:
        """As the frame at `sequence` states it, or else the newest. Nothing if there is no log."""
        query = {"last_by_subj": agent.subject} if sequence is None else {"seq": sequence}
        message = await self._from_leader(self._stream_of(agent), query)
        if message is None and sequence is not None:
            raise BrokenChain(f"the frame at stream sequence {sequence} has gone")
        try:
            frame = message and decode_frame(base64.b64decode(message.get("data", "")))
        except ValidationError:
            raise BrokenChain("a frame that says where its history begins cannot be read") from None
        return (frame.lineage or Lineage()) if frame else None

    async def scan(self, stream: str, after: int) -> list[StoredFrame]:
        """The next frames of a whole stream, unchecked. Nothing means that there are no more."""
        return await self._next(stream, ">", after, _BATCH_FRAMES)

    async def last_sequence(self, agent: AgentId) -> int:
        """Of the agent's newest frame, or 0. The stream's leader answers, so it is not stale."""
        message = await self._from_leader(self._stream_of(agent), {"last_by_subj": agent.subject})
        return int(message["seq"]) if message else 0

    async def append(self, agent: AgentId, after: int, body: bytes, headers: dict[str, str]) -> int:
        """Store a frame if the log still ends at sequence `after`, and return its sequence.

        Without an acknowledgement the same frame is sent again, for as long as it takes. Only once
        that is refused can the log be read to settle it: before, the frame might be on its way.
        """
        headers = {**headers, "Nats-Expected-Last-Subject-Sequence": str(after)}
        try:
            return await self._publish(agent, body, headers)
        except Exception as error:
            if not _is_unsettled(error):
                raise
        try:
            return await Patience(when=_is_unsettled)(self._publish, agent, body, headers)
        except Superseded:
            query = {"seq": after + 1, "next_by_subj": agent.subject}
            stored = await Patience()(self._from_leader, self._stream_of(agent), query)
            if stored and base64.b64decode(stored.get("data", "")) == body:
                return int(stored["seq"])
            raise

    def _stream_of(self, agent: AgentId) -> str:
        return self._layout.stream_of(agent.shard)

    async def _publish(self, agent: AgentId, body: bytes, headers: dict[str, str]) -> int:
        reply = await self._nats.request(agent.subject, body, _ACK_SECONDS, headers=headers)
        ack = json.loads(reply.data)
        if error := ack.get("error"):
            if error.get("err_code") == _WRONG_LAST_SEQUENCE:
                raise Superseded(str(agent))
            APIError.from_error(error)
        return int(ack["seq"])

    async def _from_leader(self, stream: str, query: dict[str, Any]) -> dict[str, Any] | None:
        subject = f"$JS.API.STREAM.MSG.GET.{stream}"
        reply = await self._nats.request(subject, json.dumps(query).encode(), _ACK_SECONDS)
        answer = json.loads(reply.data)
        if error := answer.get("error"):
            if error.get("err_code") == _NO_MESSAGE:
                return None
            APIError.from_error(error)
        message: dict[str, Any] = answer["message"]
        return message

    async def _next(self, stream: str, subject: str, after: int, count: int) -> list[StoredFrame]:
        """Some of the frames after a sequence. Only the leader is believed that there are none."""
        query = {"seq": after + 1, "next_by_subj": subject}
        if frames := await self._batch(stream, query | {"batch": count}):
            return frames
        message = await self._from_leader(stream, query)
        if message is None:
            return []
        headers = base64.b64decode(message.get("hdrs", "")).decode(errors="replace")
        stated = headers.partition(f"{HASH_HEADER}: ")[2].partition("\r")[0]
        body = base64.b64decode(message.get("data", ""))
        return [StoredFrame(message["subject"], message["seq"], body, stated)]

    async def _batch(self, stream: str, query: dict[str, Any]) -> list[StoredFrame]:
        inbox = f"{self._inbox}.{next(self._batch_numbers)}"
        replies = self._batches[inbox] = asyncio.Queue()
        request = query | {"max_bytes": limits.MESSAGE_BYTES}
        subject = f"$JS.API.DIRECT.GET.{stream}"
        frames: list[StoredFrame] = []
        try:
            await self._nats.publish(subject, json.dumps(request).encode(), reply=inbox)
            async with asyncio.timeout(_ACK_SECONDS * 2):
                while "Status" not in (headers := (message := await replies.get()).headers or {}):
                    place = headers["Nats-Subject"], int(headers["Nats-Sequence"])
                    frames.append(StoredFrame(*place, message.data, headers.get(HASH_HEADER, "")))
        finally:
            del self._batches[inbox]
        if headers["Status"] == "503":
            raise NoRespondersError
        return frames


def _is_unsettled(error: BaseException) -> bool:
    return is_passing(error) or getattr(error, "err_code", None) == _EARLIER_APPEND_IN_FLIGHT
