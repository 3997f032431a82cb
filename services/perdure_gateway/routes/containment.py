"""Containment. Anyone who acts may impose it, and only an admin lifts it."""

import contextlib
from typing import Annotated

from fastapi import Query, Request

from perdure_bus import rpc
from perdure_contracts import oplog_api, policy_api
from perdure_contracts.names import AgentId
from perdure_contracts.policy import Scope
from perdure_contracts.policy_api import ContainmentPage, Impose, Imposed, Imposition, Lift, Lifting
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import documented_json, read_json
from perdure_gateway.cluster import cluster_of
from perdure_gateway.queries import Page
from perdure_gateway.routes.policy import ask

observe = router_for(Permission.OBSERVE)
contain = router_for(Permission.CONTAIN)
govern = router_for(Permission.GOVERN)


@observe.get("/v1/containment")
async def list_containment(request: Request, query: Annotated[Page, Query()]) -> ContainmentPage:
    """A page of the measures in force."""
    return await ask(request, policy_api.IN_FORCE, query)


@observe.get("/v1/containment/history")
async def list_containment_changes(
    request: Request, query: Annotated[Page, Query()]
) -> ContainmentPage:
    """A page of the measures that were imposed and lifted, newest first."""
    return await ask(request, policy_api.CONTAINMENT_HISTORY, query)


@contain.post("/v1/containment", openapi_extra=documented_json(Imposition))
async def impose_containment(request: Request) -> Imposed:
    """Quarantine, restrict or lock down. An agent goes by its full id."""
    order = await read_json(request, Imposition)
    warning = None if order.force else await _doubt_about(request, order)
    imposed = await ask(request, policy_api.IMPOSE, Impose(by=caller_of(request).name, order=order))
    unnoted = order.note not in ("", imposed.note) and "It was already so. Your note is not kept."
    warnings = filter(
        None, (warning, unnoted or None, await _wait_for_guards(request, order.scope))
    )
    return imposed.model_copy(update={"warning": " ".join(warnings) or None})


@govern.post("/v1/containment/lift", openapi_extra=documented_json(Lifting))
async def lift_containment(request: Request) -> ContainmentPage:
    """Lift a target's measures, and answer with those. An agent's include its session's."""
    order = await read_json(request, Lifting)
    lifted = await ask(request, policy_api.LIFT, Lift(by=caller_of(request).name, order=order))
    await _wait_for_guards(request, order.scope)
    return lifted


async def _wait_for_guards(request: Request, scope: Scope) -> str | None:
    return None if scope == "agent" else await cluster_of(request).followers.wait()


async def _doubt_about(request: Request, order: Imposition) -> str | None:
    """Refuse an agent that does not exist. Where that cannot be known, say so and go on."""
    if order.scope == "machine":
        with contextlib.suppress(Refusal):
            await cluster_of(request).machines.named(order.name)
            return None
        return "No machine of this name is known: see `perdure machines list`. The measure holds."
    if order.scope == "session":
        return "A session's name is not checked. The measure holds for this exact one."
    first_entry = oplog_api.HistoryRequest(agent=str(AgentId.parse(order.name)), limit=1)
    try:
        await rpc.ask(cluster_of(request).nats, oplog_api.HISTORY, first_entry)
    except Refusal as refusal:
        if refusal.code is not Code.NOT_FOUND:
            return f"The agent's name could not be checked. {refusal.detail}"
        raise Refusal(
            Code.NOT_FOUND,
            f"There is no agent {order.name}, so nothing was contained. Check its name with "
            "`perdure agent list`. For one that is ephemeral or has yet to begin, use --force.",
        ) from None
    return None
