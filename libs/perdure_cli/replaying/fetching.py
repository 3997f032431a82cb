"""An agent's history from the gateway, with every value that its code will need."""

from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter

from perdure._api import Api
from perdure_contracts.entries import Create, End, Entry, Invoke, Kept, Snapshot
from perdure_contracts.executor_api import Exported
from perdure_contracts.payloads import Blob
from perdure_contracts.revisions import Revision

AnyEntry = TypeVar("AnyEntry", bound=Entry)


class History(NamedTuple):
    revision: Revision
    bundle: bytes
    base: Create | Snapshot
    entries: list[Entry]
    """Those after the base."""


async def fetch(api: Api, agent: str) -> History:
    exported = Exported.model_validate(await api.export(agent))
    stored = TypeAdapter(list[Entry]).validate_json(await api.read_blob(exported.history))
    first = next(n for n, entry in enumerate(stored) if isinstance(entry, Create | Snapshot))
    base, *entries = stored[first:]
    assert isinstance(base, Create | Snapshot)
    if isinstance(base, Snapshot):
        await _inflate(api, base)
        kept = Kept.model_validate_json(str(base.kept))
        kept.queue = [await _inflate(api, invoke) for invoke in kept.queue]
        base.kept = kept.model_dump_json()
    for entry in entries:
        if isinstance(entry, Invoke | End):
            await _inflate(api, entry)
    bundle = await api.read_blob(exported.revision.bundle)
    return History(exported.revision, bundle, base, entries)


async def _inflate(api: Api, entry: AnyEntry) -> AnyEntry:
    for field in entry.PAYLOADS:
        if isinstance(blob := getattr(entry, field), Blob):
            setattr(entry, field, (await api.read_blob(blob)).decode())
    return entry
