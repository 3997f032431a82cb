"""An agent's invocations, and what happened in each."""

from typing import Annotated

from fastapi import Path, Query, Request

from perdure_bus import rpc
from perdure_contracts import limits
from perdure_contracts.http import AGENT_PATH
from perdure_contracts.oplog_api import (
    LIST_INVOCATIONS,
    SHOW_TIMELINE,
    InvocationQuery,
    TimelineQuery,
)
from perdure_contracts.tokens import Permission
from perdure_contracts.views import InvocationList, TimelineView
from perdure_gateway.access import router_for
from perdure_gateway.cluster import cluster_of
from perdure_gateway.queries import InvocationPosition, TimelinePosition
from perdure_gateway.routes.agents import Agent
from perdure_gateway.views import entry_view

observe = router_for(Permission.OBSERVE)
inspect = router_for(Permission.INSPECT)


@observe.get(f"{AGENT_PATH}/invocations")
async def list_invocations(
    request: Request, agent: Agent, position: Annotated[InvocationPosition, Query()]
) -> InvocationList:
    """A page of an agent's invocations, newest first, and the milestones among them."""
    query = InvocationQuery(agent=str(agent), **position.model_dump())
    page = await rpc.ask(cluster_of(request).nats, LIST_INVOCATIONS, query)
    return InvocationList.model_validate(page.model_dump())


@inspect.get(f"{AGENT_PATH}/invocations/{{invocation}}")
async def show_timeline(
    request: Request,
    agent: Agent,
    invocation: Annotated[int, Path(ge=0, le=limits.LAST_INDEX)],
    position: Annotated[TimelinePosition, Query()],
) -> TimelineView:
    """A page of an invocation's calls, each with its attempts, verdicts, holds and End."""
    query = TimelineQuery(agent=str(agent), invocation=invocation, **position.model_dump())
    timeline = await rpc.ask(cluster_of(request).nats, SHOW_TIMELINE, query)
    entries = [entry_view(entry) for entry in timeline.entries]
    return TimelineView(**timeline.model_dump(exclude={"entries"}), entries=entries)
