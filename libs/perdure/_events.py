"""Reading the gateway's server-sent events."""

from collections.abc import AsyncIterator
from typing import NamedTuple


class Event(NamedTuple):
    name: str
    id: int | None
    data: str


async def read_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[Event]:
    """Whole events only: one that the connection cut short is dropped."""
    fields: dict[str, str] = {}
    async for line in _lines(chunks):
        if line:
            name, _, value = line.partition(":")
            fields[name] = value.removeprefix(" ")
            continue
        if "data" in fields:
            event_id = int(fields["id"]) if "id" in fields else None
            yield Event(fields.get("event", "message"), event_id, fields["data"])
        fields = {}


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    # httpx would also break a line at U+2028, which a JSON string may hold.
    begun: list[bytes] = []
    async for chunk in chunks:
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            yield b"".join([*begun, ending]).removesuffix(b"\r").decode()
            begun = []
        begun.append(rest)
