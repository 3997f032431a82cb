"""Completing a promise: with a token, or through a signed URL."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Request

from perdure_contracts import limits
from perdure_contracts.executor_api import (
    COMPLETE,
    PROMISE_URL,
    CompleteRequest,
    PromiseRequest,
    PromiseUrl,
)
from perdure_contracts.http import AGENT_PATH
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_contracts.webhooks import WEBHOOK_PATH, Webhook
from perdure_gateway.access import caller_of, open_router, router_for
from perdure_gateway.bodies import JSON, documented_body, json_text, read_body
from perdure_gateway.cluster import cluster_of
from perdure_gateway.deliveries import delivered_value
from perdure_gateway.routes.agents import Agent

operate = router_for(Permission.OPERATE)
anyone = open_router()

Promise = Annotated[str, Query(min_length=1, max_length=limits.KEY_CHARS)]


@operate.post(
    f"{AGENT_PATH}/complete",
    status_code=HTTPStatus.NO_CONTENT,
    openapi_extra=documented_body(JSON, {}, required=True),
)
async def complete_promise(request: Request, agent: Agent, promise: Promise) -> None:
    """Give a promise its value. The same value again changes nothing, and another is refused."""
    value = json_text(await read_body(request, limits.VALUE_BYTES))
    await _complete(request, agent, promise, value, caller_of(request).name)


@operate.get(f"{AGENT_PATH}/webhook")
async def sign_webhook(request: Request, agent: Agent, promise: Promise) -> PromiseUrl:
    """A URL through which whoever has it can complete this promise."""
    query = PromiseRequest(agent=str(agent), name=promise)
    return await cluster_of(request).roster.ask(agent, PROMISE_URL, query)


# Only POST, since mail scanners and chat programs fetch any link that they see.
@anyone.post(
    f"{WEBHOOK_PATH}{{signed}}",
    status_code=HTTPStatus.NO_CONTENT,
    openapi_extra=documented_body("*/*", {}, required=False),
)
async def receive_webhook(request: Request, signed: str) -> None:
    """Complete the promise that this URL was signed for, with JSON, a form, text or nothing."""
    if not (key := cluster_of(request).webhook_key):
        detail = "This gateway takes no webhooks. Give it the executors' PERDURE_WEBHOOK_KEY."
        raise Refusal(Code.FORBIDDEN, detail)
    webhook = Webhook.verified(signed, key.get_secret_value())
    body = await read_body(request, limits.WEBHOOK_BYTES)
    value = delivered_value(body, request.headers.get("Content-Type", ""))
    agent = AgentId.parse(webhook.agent)
    # No token's name has a space, so none can pass for this.
    await _complete(request, agent, webhook.promise, value, "a webhook", webhook.born)


async def _complete(
    request: Request, agent: AgentId, name: str, value: str, by: str, born: int | None = None
) -> None:
    cluster = cluster_of(request)
    payload = await cluster.storage.blobs.payload(value)
    order = CompleteRequest(agent=str(agent), name=name, value=payload, by=by, born=born)
    await cluster.roster.ask(agent, COMPLETE, order)
