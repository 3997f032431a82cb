"""The signed record: searching, exporting, verifying and proving it, and correcting an entry."""

from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Annotated

from fastapi import Path, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict

from perdure_bus import rpc
from perdure_contracts import limits
from perdure_contracts import record_api as api
from perdure_contracts.base import now
from perdure_contracts.endpoints import Nothing
from perdure_contracts.ledger import ConsistencyProof, InclusionProof
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record import Event
from perdure_contracts.times import parse_time
from perdure_contracts.tokens import Permission
from perdure_gateway.access import authenticate, caller_of, router_for
from perdure_gateway.bodies import (
    Download,
    documented_json,
    read_json,
)
from perdure_gateway.cluster import cluster_of
from perdure_gateway.headers import idempotency_key
from perdure_ledger import table

audit = router_for(Permission.AUDIT)
correct = router_for(Permission.CORRECT)

_ENTRY = f"{api.PATH}/entries/{{index}}"
_PATIENT_SECONDS = limits.INDEX_WAIT_SECONDS + limits.REQUEST_SECONDS
_AS_A_FILE = {
    "Content-Disposition": 'attachment; filename="record.csv"',
    "Content-Security-Policy": "default-src 'none'; sandbox",
}

Index = Annotated[int, Path(ge=0, lt=2**53)]
Size = Annotated[int, Query(ge=0, lt=2**53)]


class RecordFilter(api.Filters):
    # To ignore a misspelt filter would be to answer another question.
    model_config = ConfigDict(defer_build=False, extra="forbid")

    since: str | None = None
    """RFC 3339."""
    until: str | None = None


class Table(StreamingResponse):
    media_type = "text/csv"


class JsonLines(Download):
    media_type = api.LINES_MEDIA_TYPE


@audit.get(f"{api.PATH}/entries")
async def search_record(
    request: Request, filters: Annotated[RecordFilter, Query()]
) -> api.FoundListView:
    """A page of entries, newest first. With `after` the oldest is first, and `wait` follows."""
    return await _page(request, _query(filters))


@audit.get(f"{api.PATH}/table", response_class=Table)
async def export_record_table(request: Request, filters: Annotated[RecordFilter, Query()]) -> Table:
    """All that a search finds, as CSV that is safe in a spreadsheet. `limit` does not apply."""
    query = _query(filters).model_copy(update={"limit": limits.PAGE_ITEMS, "wait": 0})
    # Read before the answer begins, so that a fault still has its own status.
    first = await _page(request, query)
    return Table(_rows(request, query, first), headers=_AS_A_FILE)


@audit.post(f"{api.PATH}/verify", openapi_extra=documented_json(api.Verification, required=False))
async def verify_record(request: Request) -> api.Verified:
    """Verify the next page of entries. Send `cursor` back, until there is none."""
    asked = await read_json(request, api.Verification, limits.RECORD_BATCH_BYTES, required=False)
    return await rpc.ask(cluster_of(request).nats, api.VERIFY, asked, timeout=_PATIENT_SECONDS)


@audit.get(_ENTRY)
async def show_record_entry(request: Request, index: Index) -> api.FoundView:
    """One entry. Search with `about` for its corrections."""
    return _view(await rpc.ask(cluster_of(request).nats, api.SHOW, api.EntryIndex(index=index)))


@audit.get(f"{_ENTRY}/proof", response_model_exclude_none=True)
async def prove_record_entry(request: Request, index: Index) -> InclusionProof:
    """The entry as it is signed, and the proof that the newest checkpoint includes it."""
    return await rpc.ask(cluster_of(request).nats, api.PROVE, api.EntryIndex(index=index))


@correct.post(
    f"{_ENTRY}/corrections",
    status_code=HTTPStatus.CREATED,
    openapi_extra=documented_json(api.Correction),
)
async def correct_record_entry(request: Request, index: Index) -> api.FoundView:
    """Add an entry that points to this one, which stays as it is. It takes an Idempotency-Key."""
    said = await read_json(request, api.Correction)
    nats, by = cluster_of(request).nats, caller_of(request).name
    event = Event(kind="correction", at=now(), by=by, text=said.text, about=(index,))
    note = api.Note(id=f"correction {index} {by} {idempotency_key(request)}", event=event)
    noted = await rpc.ask(nats, api.NOTE, note, timeout=_PATIENT_SECONDS)
    return _view(await rpc.ask(nats, api.SHOW, api.EntryIndex(index=noted.index)))


@audit.get(f"{api.PATH}/checkpoint")
async def show_record_checkpoint(request: Request) -> api.Standing:
    """The newest signed checkpoint."""
    nats = cluster_of(request).nats
    return await rpc.ask(nats, api.CHECKPOINT, Nothing(), timeout=_PATIENT_SECONDS)


@audit.get(f"{api.PATH}/consistency", response_model_exclude_none=True)
async def prove_record_consistency(request: Request, size: Size) -> ConsistencyProof:
    """The proof that the newest checkpoint only adds to the earlier one of this `size`."""
    return await rpc.ask(cluster_of(request).nats, api.EXTENDS, api.Since(size=size))


@audit.get(f"{api.PATH}/lines", response_class=JsonLines)
async def read_record_lines(request: Request, start: Size = 0, stop: Size = 2**53 - 1) -> JsonLines:
    """Signed entries from `start` and before `stop`, one a line, as many as fit in a page."""
    page = await rpc.ask(cluster_of(request).nats, api.READ, api.Span(start=start, stop=stop))
    return JsonLines("".join(f"{line}\n" for line in page.lines).encode())


@audit.get(f"{api.PATH}/keys", response_model_exclude_none=True)
async def list_record_keys(request: Request) -> api.Keys:
    """The record's public key, its rotations, and the keys of the guards that it takes from."""
    return await rpc.ask(cluster_of(request).nats, api.KEYS, Nothing())


def _query(filters: RecordFilter) -> api.Query:
    times = {"since": filters.since, "until": filters.until}
    instants = {name: parse_time(text, None) if text else None for name, text in times.items()}
    return api.Query(**dict(filters) | instants)


async def _page(request: Request, query: api.Query) -> api.FoundListView:
    nats, timeout = cluster_of(request).nats, query.wait + _PATIENT_SECONDS
    page = await rpc.ask(nats, api.SEARCH, query, timeout=timeout)
    return api.FoundListView(**dict(page) | {"entries": list(map(_view, page.entries))})


async def _rows(
    request: Request, query: api.Query, page: api.FoundListView
) -> AsyncIterator[bytes]:
    """A fault breaks the connection, so a table that is cut short is a failed download."""
    yield table.header()
    newest = page.newest
    query.before = newest + 1 if query.before is None else min(query.before, newest + 1)
    while True:
        times = (each.model_dump(mode="json", exclude={"event"}) for each in page.entries)
        yield table.rows(t | {"event": e.event} for t, e in zip(times, page.entries, strict=True))
        if not page.more:
            return
        setattr(query, "before" if query.after is None else "after", page.reached)
        await authenticate(request)  # A long download must not outlive its token.
        if (page := await _page(request, query)).newest < newest:
            raise Refusal(Code.UNAVAILABLE, "The record's index is being built again.")


def _view(found: api.Found) -> api.FoundView:
    at = found.event["at"]
    return api.FoundView(
        index=found.index, event=found.event, time=at if isinstance(at, int) else 0
    )
