"""Storing an ephemeral agent's frame once, however late its acknowledgement or a retry may be.

There is no log to compare and set on, and JetStream knows a repeat for a few minutes only. A retry
can wait longer than that in the client's buffer. So a frame is sent again only when the stream's
leader has said that it lacks it, by which time every earlier copy has arrived or is lost.
"""

from nats.js import JetStreamContext

from perdure_bus.messages import Messages, from_leader
from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import AUDIT


class Audit:
    def __init__(self, jetstream: JetStreamContext, messages: Messages) -> None:
        self._jetstream = jetstream
        self._messages = messages
        self._stored = 0
        """A sequence that the stream is known to have reached."""

    async def append(self, subject: str, frame: bytes, headers: dict[str, str]) -> None:
        """Raises a `Refusal` if it can no longer be known whether the frame was stored."""
        after, began, was_sent = self._stored, now(), False

        async def attempt() -> None:
            nonlocal was_sent
            if was_sent and await self._has(subject, frame, after, began):
                return
            was_sent = True
            stored = await self._jetstream.publish(subject, frame, headers=headers)
            self._stored = max(self._stored, stored.seq)

        await Patience()(attempt)

    async def _has(self, subject: str, frame: bytes, after: int, began: int) -> bool:
        place = after
        while stored := await self._messages.next(AUDIT, subject, place):
            if stored.body == frame:
                return True
            place = stored.sequence
        # Nothing is trimmed until it has been in the record for this long.
        if now() - began >= limits.AUDIT_GRACE_SECONDS * SECOND:
            oldest = from_leader(await self._jetstream.stream_info(AUDIT)).state.first_seq
            if oldest > after + 1:
                detail = (
                    "The executor was cut off from NATS for too long to go on. Invoke it again."
                )
                raise Refusal(Code.INTERNAL, detail)
        return False
