"""Granting an agent a card, and revoking one."""

import hashlib
from http import HTTPStatus

from fastapi import Request

from perdure_contracts.executor_api import GRANT, REVOKE, GrantRequest, RevokeRequest
from perdure_contracts.http import AGENT_PATH, KEY_HEADER
from perdure_contracts.manifest import Card
from perdure_contracts.tokens import Permission
from perdure_contracts.views import Granted
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import JSON, documented_body, read_json
from perdure_gateway.cluster import cluster_of
from perdure_gateway.headers import documented_headers, idempotency_key
from perdure_gateway.routes.agents import Agent

grant = router_for(Permission.GRANT)


@grant.post(
    f"{AGENT_PATH}/cards",
    status_code=HTTPStatus.CREATED,
    openapi_extra=documented_headers(KEY_HEADER)
    | documented_body(JSON, {"$ref": "#/components/schemas/Card"}, required=True),
)
async def grant_card(request: Request, agent: Agent) -> Granted:
    """Give an agent a card, written as the manifest's `initialCard` is."""
    key = idempotency_key(request)
    card = await read_json(request, Card)
    # A request that is sent again comes to the same id, and so grants nothing more.
    card_id = hashlib.sha256(f"{card.model_dump_json()} {key}".encode()).hexdigest()[:16]
    order = GrantRequest(agent=str(agent), by=caller_of(request).name, id=card_id, card=card)
    await cluster_of(request).roster.ask(agent, GRANT, order)
    return Granted(id=card_id)


@grant.delete(f"{AGENT_PATH}/cards/{{card}}", status_code=HTTPStatus.NO_CONTENT)
async def revoke_card(request: Request, agent: Agent, card: str) -> None:
    """Revoke a card and all that were derived from it. The manifest's has the id `initial`."""
    order = RevokeRequest(agent=str(agent), by=caller_of(request).name, id=card)
    await cluster_of(request).roster.ask(agent, REVOKE, order)
