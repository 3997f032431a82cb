"""The bucket `WATCH`, which every replica changes by compare-and-set."""

from typing import NamedTuple, TypeVar

from perdure_bus.conflicts import publish_after
from perdure_bus.messages import Stored
from perdure_bus.storage import Storage
from perdure_contracts.base import Contract
from perdure_contracts.streams import WATCH

Value = TypeVar("Value", bound=Contract)


class Place(NamedTuple):
    """A key, at the revision at which it was read. That is 0 while it has no value."""

    key: str
    revision: int = 0


class Watch:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def read(self, key: str, kind: type[Value]) -> tuple[Value | None, Place]:
        if stored := await self._storage.messages.last(f"KV_{WATCH}", _subject(key)):
            return kind.model_validate_json(stored.body), Place(key, stored.sequence)
        return None, Place(key)

    async def write(self, place: Place, value: Contract) -> Place | None:
        """Nothing, if another replica was first."""
        jetstream, body = self._storage.jetstream, value.model_dump_json().encode()
        revision = await publish_after(jetstream, _subject(place.key), place.revision, body)
        return Place(place.key, revision) if revision else None

    async def next(self, keys: str, after: int) -> Stored | None:
        return await self._storage.messages.next(f"KV_{WATCH}", _subject(keys), after)


def _subject(key: str) -> str:
    return f"$KV.{WATCH}.{key}"
