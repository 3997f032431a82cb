"""Agents: what state they are in, what they hold, and their files."""

import base64
from typing import Annotated

from fastapi import Depends, Query, Request

from perdure_bus import rpc
from perdure_contracts.executor_api import (
    INSPECT,
    LIST_FILES,
    READ_FILE,
    AgentRequest,
    FileRequest,
    Listing,
)
from perdure_contracts.http import AGENT_PATH
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import LIST_AGENTS, SHOW_AGENT
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_contracts.views import AgentDetailView, AgentList, AgentView, InspectionView
from perdure_gateway.access import caller_of, may_reach, router_for
from perdure_gateway.bodies import Download
from perdure_gateway.cluster import cluster_of
from perdure_gateway.queries import AgentFilter
from perdure_gateway.views import agent_view, inspection_view

observe = router_for(Permission.OBSERVE)
inspect = router_for(Permission.INSPECT)


async def agent_in_path(request: Request, app: str, type: str, name: str) -> AgentId:  # noqa: A002
    if not may_reach(request, app):
        detail = f'The agents of "{app}" rule on held calls. Use a token with the role admin.'
        raise Refusal(Code.FORBIDDEN, detail)
    return AgentId(app, type, name).checked()


Agent = Annotated[AgentId, Depends(agent_in_path)]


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


@inspect.get(f"{AGENT_PATH}/inspect")
async def inspect_agent(request: Request, agent: Agent) -> InspectionView:
    """An agent's cards and schedules, and the promises and holds that it awaits."""
    roster = cluster_of(request).roster
    if not roster.members:
        # At once, since whoever looks into a stopped cluster should not have to wait for it.
        raise Refusal(Code.UNAVAILABLE, "No executor is running. Check `perdure status`.")
    return inspection_view(await roster.ask(agent, INSPECT, AgentRequest(agent=str(agent))))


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
