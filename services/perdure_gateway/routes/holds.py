"""Held calls: seeing them, and deciding them."""

import re
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import ConfigDict
from pydantic_core import from_json

from perdure_bus import rpc
from perdure_contracts import holds, limits
from perdure_contracts.holds import Hold, HoldId, HoldList, HoldSummary, HoldView, Note
from perdure_contracts.payloads import storable
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import documented_json, read_json
from perdure_gateway.cluster import cluster_of

decide = router_for(Permission.DECIDE)

_NOTE = documented_json(Note, required=False)


class HoldFilter(holds.HoldQuery):
    model_config = ConfigDict(defer_build=False)


async def _id_in_path(hold: str) -> str:
    if not re.fullmatch(holds.ID, hold):
        detail = f"{hold!r} is not a hold's id. Take one from `perdure holds list`."
        raise Refusal(Code.NOT_FOUND, detail)
    return hold


Id = Annotated[str, Depends(_id_in_path)]


@decide.get("/v1/holds")
async def list_holds(request: Request, query: Annotated[HoldFilter, Query()]) -> HoldList:
    """A page of the pending holds, oldest first, or of the decided ones, newest first."""
    page = await rpc.ask(cluster_of(request).nats, holds.LIST, query)
    return HoldList(holds=list(map(_summary, page.holds)), cursor=page.cursor)


@decide.get("/v1/holds/{hold}")
async def show_hold(request: Request, hold_id: Id) -> HoldView:
    """A hold, with the whole of its call's arguments."""
    cluster = cluster_of(request)
    hold = await rpc.ask(cluster.nats, holds.SHOW, HoldId(id=hold_id))
    args = _value_of(await cluster.storage.blobs.text(hold.args))
    return HoldView(**dict(_summary(hold)), args=args)


@decide.post("/v1/holds/{hold}/approve", openapi_extra=_NOTE)
async def approve_hold(request: Request, hold_id: Id) -> HoldSummary:
    """Let this one call go on. The first ruling stands, and a later one is a conflict."""
    return await _decide(request, hold_id, approved=True)


@decide.post("/v1/holds/{hold}/deny", openapi_extra=_NOTE)
async def deny_hold(request: Request, hold_id: Id) -> HoldSummary:
    """Refuse the call. The first ruling stands, and a later one is a conflict."""
    return await _decide(request, hold_id, approved=False)


async def _decide(request: Request, hold_id: str, *, approved: bool) -> HoldSummary:
    note = (await read_json(request, Note, required=False)).note
    decision = holds.Decision(id=hold_id, approved=approved, by=caller_of(request).name, note=note)
    return _summary(await rpc.ask(cluster_of(request).nats, holds.DECIDE, decision))


def _summary(hold: Hold) -> HoldSummary:
    if isinstance(hold.args, str):
        preview = storable(hold.args, limits.HOLD_PREVIEW_CHARS)
    else:
        preview = f"[{hold.args.size} bytes left out]"
    call = hold.call.model_dump(mode="json", exclude={"args"})
    fields = dict(hold) | dict(hold.terms) | {"state": hold.state, "preview": preview, "call": call}
    return HoldSummary.model_validate(fields)


def _value_of(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return text
