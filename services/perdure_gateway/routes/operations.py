"""What an operator does to a whole agent."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Request

from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.http import AGENT_PATH, KEY_HEADER
from perdure_contracts.names import AgentId
from perdure_contracts.tokens import Permission
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.cluster import cluster_of
from perdure_gateway.headers import documented_headers, idempotency_key
from perdure_gateway.queries import Cut, ForkCut, Move
from perdure_gateway.routes.agents import Agent

inspect = router_for(Permission.INSPECT)
operate = router_for(Permission.OPERATE)

# These read a whole history, which may be long.
_SLOW = limits.SLOW_REQUEST_SECONDS - limits.WORKER_START_SECONDS


@operate.post(f"{AGENT_PATH}/interrupt", status_code=HTTPStatus.NO_CONTENT)
async def interrupt_agent(request: Request, agent: Agent) -> None:
    """Stop an agent where it is. It takes invocations, and runs none until it is resumed."""
    await cluster_of(request).roster.ask(agent, api.INTERRUPT, _order(request, agent))


@operate.post(f"{AGENT_PATH}/resume", status_code=HTTPStatus.NO_CONTENT)
async def resume_agent(request: Request, agent: Agent) -> None:
    """Let an agent that has stopped go on."""
    await cluster_of(request).roster.ask(agent, api.RESUME, _order(request, agent))


@operate.delete(AGENT_PATH, status_code=HTTPStatus.NO_CONTENT)
async def delete_agent(request: Request, agent: Agent) -> None:
    """Delete an agent and its log. A later invocation of its name makes a new one."""
    await cluster_of(request).roster.ask(agent, api.DELETE, _order(request, agent))


@operate.post(f"{AGENT_PATH}/revert", openapi_extra=documented_headers(KEY_HEADER))
async def revert_agent(
    request: Request, agent: Agent, cut: Annotated[Cut, Query()]
) -> api.Branched:
    """Undo the entries from index `to`, or the last `invocations`, or else the last one."""
    fields = dict(_order(request, agent)) | dict(cut)
    order = api.BranchRequest(key=idempotency_key(request), **fields)
    return await cluster_of(request).roster.ask(agent, api.REVERT, order, _SLOW)


@operate.post(f"{AGENT_PATH}/fork", openapi_extra=documented_headers(KEY_HEADER))
async def fork_agent(
    request: Request, agent: Agent, cut: Annotated[ForkCut, Query()]
) -> api.Branched:
    """Copy an agent `into` a new name, less the entries from `to` or the last `invocations`."""
    fields = dict(_order(request, agent)) | cut.model_dump(exclude={"into"})
    order = api.ForkRequest(key=idempotency_key(request), name=cut.into, **fields)
    return await cluster_of(request).roster.ask(agent, api.FORK, order, _SLOW)


@operate.post(f"{AGENT_PATH}/update")
async def update_agent(
    request: Request, agent: Agent, move: Annotated[Move, Query()]
) -> api.Updated:
    """Move an agent to a revision, by default the current one. If it cannot, it is unchanged."""
    order = api.UpdateRequest(**dict(_order(request, agent)), **dict(move))
    return await cluster_of(request).roster.ask(agent, api.UPDATE, order, _SLOW)


@inspect.get(f"{AGENT_PATH}/export")
async def export_agent(request: Request, agent: Agent) -> api.Exported:
    """An agent's revision and history, to replay it elsewhere. The blob route has their bytes."""
    query = api.AgentRequest(agent=str(agent))
    return await cluster_of(request).roster.ask(agent, api.EXPORT, query, _SLOW)


def _order(request: Request, agent: AgentId) -> api.ControlRequest:
    return api.ControlRequest(agent=str(agent), by=caller_of(request).name)
