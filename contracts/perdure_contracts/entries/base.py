"""What every entry has, and the parts that an entry can play in a replay."""

from typing import ClassVar

from perdure_contracts.base import HotContract, Instant


class BaseEntry(HotContract):
    PAYLOADS: ClassVar[tuple[str, ...]] = ()
    """The fields that hold a `Payload`, and so may be moved to the object store."""

    index: int = 0
    """The entry's place in its log, from 0. The executor sets it, and `at`."""
    at: Instant = 0


class Event(BaseEntry):
    """Something that happens to the agent. Its code runs, from one event until it has to wait."""


class Command(BaseEntry):
    """Something that the agent's code decided. A replay must decide the same."""


class Note(BaseEntry):
    """Something that code said or was told. It is logged once, and a replay does not check it."""

    start: int | None = None
    """The call whose code it came from, or nothing for the agent's own."""
