"""Reading one stream on from its position, a batch's worth at a time."""

import logging
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import nats.errors
from prometheus_client import Counter
from pydantic_core import from_json

from perdure_bus.messages import Stored
from perdure_bus.patience import is_passing
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.frames import BrokenChain, NewerFormat
from perdure_contracts.payloads import Payload
from perdure_contracts.record import Event
from perdure_contracts.record_api import Position
from perdure_gate.events import Body

log = logging.getLogger(__name__)

_UNREADABLE = Counter("perdure_record_unreadable", "Messages that an alert had to stand in for.")
_FETCHED = 250


@dataclass
class Room:
    """What a batch can still take. All sources share it."""

    entries: int = limits.RECORD_BATCH_ENTRIES
    size: int = limits.RECORD_INTAKE_BYTES

    @property
    def is_full(self) -> bool:
        return self.entries <= 0 or self.size <= 0


@dataclass
class Harvest:
    """The events that one source has for a batch, and the position that they bring it to."""

    position: Position
    room: Room
    bodies: list[Body] = field(default_factory=list)
    unfinished: dict[tuple[str, str, str], Body] = field(default_factory=dict)
    """Those that a later entry of the same call may complete: by session, call and stage."""

    def add(self, event: Event) -> Event:
        """A later change to the event does not reach the batch."""
        self.add_body(event.body())
        return event

    def add_body(self, body: Body) -> Body:
        self.bodies.append(body)
        self.room.entries -= 1
        return body


class Source:
    is_scanned = False
    """Whether the stream allows direct gets, which fetch many messages at once."""

    def __init__(self, storage: Storage, stream: str) -> None:
        self.stream = stream
        self._storage = storage
        self._ahead: deque[Stored] = deque()
        self._ahead_of = 0
        self._is_level = False
        """Whether the last fetch seems to have reached the stream's end."""

    async def peek(self, position: Position) -> Stored | None:
        """The next message that is not wholly in the record."""
        ahead, messages = self._ahead, self._storage.messages
        if position.sequence < self._ahead_of:
            ahead.clear()  # The batch that took those was not stored.
        self._ahead_of = position.sequence
        while ahead and ahead[0].sequence <= position.sequence:
            ahead.popleft()
        if not ahead and (first := await messages.next(self.stream, ">", position.sequence)):
            ahead.append(first)
            if self.is_scanned:
                ahead += await messages.batch(self.stream, ">", first.sequence, _FETCHED)
                size = sum(len(message.body) for message in ahead)
                self._is_level = len(ahead) <= _FETCHED and size < limits.MESSAGE_BYTES // 2
        return ahead[0] if ahead else None

    async def gather(self, harvest: Harvest) -> None:
        """No message can hold the record up, unless it is of a later release than this one."""
        while not harvest.room.is_full and (message := await self.peek(harvest.position)):
            try:
                part = await self.read(message, harvest)
            except Exception as error:
                if isinstance(error, NewerFormat | nats.errors.Error) or is_passing(error):
                    raise
                harvest.add(self.unreadable(message, error))
                part = 0
            harvest.position = Position(message.sequence - bool(part), part)
            # Asking a busy stream for more and more would only bring its messages one by one.
            if part or (self.is_scanned and len(self._ahead) == 1 and self._is_level):
                return

    async def read(self, message: Stored, harvest: Harvest) -> int:
        """Add the message's events. Returns the `part` to go on from, or 0 if it is finished."""
        raise NotImplementedError

    def unreadable(self, message: Stored, error: Exception, session: str = "") -> Event:
        # The error's own text may quote the message, which nobody has redacted.
        why = str(error) if isinstance(error, BrokenChain) else "it is not what belongs there"
        text = f"Message {message.sequence} of the stream {self.stream} is not recorded: {why}."
        log.error("%s (%s)", text, type(error).__name__)
        _UNREADABLE.inc()
        return Event(
            kind="alert",
            action="unreadable",
            severity="critical",
            at=now(),
            session=session,
            text=text,
            details={"stream": self.stream, "sequence": message.sequence},
        )

    async def text_of(self, payload: Payload, room: Room) -> str | None:
        """Nothing, if its blob is lost or past the size that is scanned."""
        if isinstance(payload, str):
            return payload
        if payload.size > limits.VALUE_BYTES:
            return None
        room.size -= payload.size
        try:
            return await self._storage.blobs.text(payload)
        except (BrokenChain, UnicodeDecodeError):
            return None


def value_of(text: str) -> Any:
    """Text that is not JSON, or nests too deeply to be read, stays text."""
    try:
        return from_json(text, cache_strings="keys")
    except ValueError:
        return text


def arguments(text: str) -> dict[str, Any]:
    return value if isinstance(value := value_of(text), dict) else {"$value": value}
