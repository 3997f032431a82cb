"""Reading and appending frames. A read goes through the archive wherever the log is trimmed."""

from collections.abc import AsyncGenerator
from functools import partial

from nats.js.errors import APIError
from pydantic import ValidationError
from pydantic_core import from_json

from perdure_bus.archive import Archive
from perdure_bus.conflicts import EARLIER_WRITE_IN_FLIGHT, WRONG_LAST_SEQUENCE
from perdure_bus.messages import ANSWER_SECONDS, BATCH, Messages, Stored
from perdure_bus.patience import Patience, is_passing
from perdure_contracts import limits
from perdure_contracts.entries import Entry
from perdure_contracts.frames import BrokenChain, Head, Lineage, NewerFormat, decode_frame, follow
from perdure_contracts.names import AgentId
from perdure_contracts.streams import Layout

_retry = Patience(limits.REQUEST_SECONDS)


class Superseded(Exception):
    """Someone else appended to the log first."""


class LogStore:
    def __init__(self, layout: Layout, messages: Messages, archive: Archive) -> None:
        self._layout = layout
        self._messages = messages
        self._archive = archive

    async def read(
        self, agent: AgentId, head: Head | None = None, *, batch: int = BATCH, until: int = 0
    ) -> AsyncGenerator[tuple[Head, list[Entry]]]:
        """The frames after `head`, each checked against the chain, up to the leader's last.

        They are fetched `batch` at a time. Raises `BrokenChain` at the first that does not follow.
        Where a deleted agent's frames have been purged, it goes on at the tombstone's frame.

        Whoever knows that the log reaches a sequence gives that as `until`. A leader that has just
        been replaced may name an earlier one, and the read would end there without a word.
        """
        head = head or Head()
        last = until or await self.last_sequence(agent)
        insist = self._messages.insist
        while head.sequence < last:
            frames = await insist(partial(_retry, self._batch, agent, head, batch))
            if not frames:
                raise BrokenChain(f"the frames after stream sequence {head.sequence} have gone")
            try:
                for frame in frames:
                    head, entries = follow(head, frame.sequence, frame.body, frame.stated_hash)
                    yield head, entries
            except BrokenChain:
                # A trim looks like any other gap, so the archive costs nothing until there is one.
                broken_at = head
                archived = await insist(partial(_retry, self._archived, agent, head))
                while archived:
                    head, frames = archived
                    for frame in frames:
                        head, entries = follow(head, frame.sequence, frame.body, frame.stated_hash)
                        yield head, entries
                    archived = await _retry(self._archived, agent, head)
                if head == broken_at:
                    raise

    async def newest(self, agent: AgentId) -> tuple[int, Lineage] | None:
        """The newest frame's sequence, and the lineage that it states, if there is a log."""
        stored = await self._messages.last(self._stream_of(agent), agent.subject)
        return (stored.sequence, _lineage_in(stored)) if stored else None

    async def lineage(self, agent: AgentId, sequence: int | None = None) -> Lineage | None:
        """As the frame at `sequence` states it, or else the newest. Nothing if there is no log."""
        if sequence == 0:
            return Lineage()  # Before the first frame, where a base in that frame leads back to.
        if sequence is None:
            return newest[1] if (newest := await self.newest(agent)) else None
        if (stored := await self._frame(agent, sequence)) is None:
            raise BrokenChain(f"the frame at stream sequence {sequence} has gone")
        return _lineage_in(stored)

    async def seek(self, agent: AgentId, index: int) -> Head:
        """A head from which `read` soon comes to an entry, or to the end of a shorter log."""

        def is_early_enough(frame: Stored) -> bool:
            head = head_before(frame)
            return head is not None and head.length <= index

        frame = await self._messages.bisect(self._stream_of(agent), agent.subject, is_early_enough)
        if frame and (head := head_before(frame)):
            return head
        segment = await self._archive.holding_entry(agent, index)
        return segment.start if segment else Head()

    async def scan(self, stream: str, after: int) -> list[Stored]:
        """The next frames of a whole stream, unchecked. Nothing means that there are no more."""
        return await self._messages.batch(stream, ">", after)

    async def last_sequence(self, agent: AgentId) -> int:
        """Of the agent's newest frame, or 0. The stream's leader answers, so it is not stale."""
        newest = await self._messages.last(self._stream_of(agent), agent.subject)
        return newest.sequence if newest else 0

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
            stream = self._stream_of(agent)
            stored = await Patience()(self._messages.next, stream, agent.subject, after)
            if stored and stored.body == body:
                return stored.sequence
            raise

    def _stream_of(self, agent: AgentId) -> str:
        return self._layout.stream_of(agent.shard)

    async def _publish(self, agent: AgentId, body: bytes, headers: dict[str, str]) -> int:
        reply = await self._messages.inbox.ask(agent.subject, body, ANSWER_SECONDS, headers)
        ack = from_json(reply.body)
        if error := ack.get("error"):
            if error.get("err_code") == WRONG_LAST_SEQUENCE:
                raise Superseded(str(agent))
            APIError.from_error(error)
        return int(ack["seq"])

    async def _batch(self, agent: AgentId, head: Head, count: int) -> list[Stored] | None:
        stream = self._stream_of(agent)
        return await self._messages.batch(stream, agent.subject, head.sequence, count) or None

    async def _frame(self, agent: AgentId, sequence: int) -> Stored | None:
        # A subject keeps its newest frame, so this finds one even if the frame was trimmed.
        at_or_after = partial(self._messages.next, self._stream_of(agent), agent.subject)
        stored = await self._messages.insist(partial(at_or_after, sequence - 1))
        if stored and stored.sequence == sequence:
            return stored
        return await self._archive.frame(agent, sequence)

    async def _archived(self, agent: AgentId, head: Head) -> tuple[Head, list[Stored]] | None:
        """What one segment holds after `head`, and the head that those frames follow."""
        segment = await self._archive.holding_entry(agent, head.length)
        if segment is None:
            return None
        if segment.frames is None:
            return segment.end, []
        try:
            frames = await self._archive.frames(agent, segment)
        except BrokenChain:
            if await self._archive.holding_entry(agent, head.length) == segment:
                raise
            return await self._archived(agent, head)  # It was purged just now.
        later = [frame for frame in frames if frame.sequence > head.sequence]
        return (head, later) if later else None


def _lineage_in(frame: Stored) -> Lineage:
    try:
        return decode_frame(frame.body).lineage or Lineage()
    except ValidationError:
        raise BrokenChain("a frame that says where its history begins cannot be read") from None


def head_before(frame: Stored) -> Head | None:
    """Where a frame says that its log stood before it, if it can be read at all."""
    try:
        decoded = decode_frame(frame.body)
    except (ValidationError, NewerFormat):
        return None
    return Head(frame.sequence - 1, decoded.previous, decoded.entries[0].index)


def _is_unsettled(error: BaseException) -> bool:
    return is_passing(error) or getattr(error, "err_code", None) == EARLIER_WRITE_IN_FLIGHT
