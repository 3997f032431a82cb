"""Agents: what state they are in, their files, and resuming them."""

import base64
from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, Query, Request

from perdure_bus import rpc
from perdure_contracts.executor_api import (
    LIST_FILES,
    READ_FILE,
    RESUME,
    AgentRequest,
    ControlRequest,
    FileRequest,
    Listing,
)
from perdure_contracts.http import AGENT_PATH, AgentDetailView, AgentList, AgentView
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import LIST_AGENTS, SHOW_AGENT
from perdure_contracts.tokens import Permission
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import Download
from perdure_gateway.cluster import cluster_of
from perdure_gateway.queries import AgentFilter
from perdure_gateway.views import agent_view

observe = router_for(Permission.OBSERVE)
inspect = router_for(Permission.INSPECT)
operate = router_for(Permission.OPERATE)


async def _agent_in_path(app: str, type: str, name: str) -> AgentId:  # noqa: A002
    return AgentId(app, type, name).checked()


Agent = Annotated[AgentId, Depends(_agent_in_path)]


@observe.get("/v1/agents")
async def list_agents(request: Request, query: Annotated[AgentFilter, Query()]) -> AgentList:
    """A page of agents, by id. `name` is text that the name holds."""
    page = await rpc.ask(cluster_of(request).nats, LIST_AGENTS, query)
    views = [agent_view(AgentView, agent, caller_of(request)) for agent in page.agents]
    return AgentList(agents=views, cursor=page.cursor)


@observe.get(AGENT_PATH)
async def show_agent(request: Request, agent: Agent) -> AgentDetailView:
    """An agent's status and its newest invocations."""
    detail = await rpc.ask(cluster_of(request).nats, SHOW_AGENT, AgentRequest(agent=str(agent)))
    return agent_view(AgentDetailView, detail, caller_of(request))


@inspect.get(f"{AGENT_PATH}/files")
async def list_files(request: Request, agent: Agent, path: str = "/") -> Listing:
    """An agent's files under a path."""
    query = FileRequest(agent=str(agent), path=path)
    return await cluster_of(request).roster.ask(agent, LIST_FILES, query)


@inspect.get(f"{AGENT_PATH}/file", response_class=Download)
async def read_file(request: Request, agent: Agent, path: str) -> Download:
    """The bytes of one of an agent's files."""
    cluster = cluster_of(request)
    file = await cluster.roster.ask(agent, READ_FILE, FileRequest(agent=str(agent), path=path))
    return Download(base64.b64decode(await cluster.storage.blobs.text(file.content)))


@operate.post(f"{AGENT_PATH}/resume", status_code=HTTPStatus.NO_CONTENT)
async def resume_agent(request: Request, agent: Agent) -> None:
    """Let an agent that has stopped try again."""
    order = ControlRequest(agent=str(agent), by=caller_of(request).name)
    await cluster_of(request).roster.ask(agent, RESUME, order)
