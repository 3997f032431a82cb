"""Reading, checking and searching agents' logs."""

from typing import Annotated

from fastapi import Path, Query, Request

from perdure_bus import rpc
from perdure_contracts import limits
from perdure_contracts.executor_api import AgentRequest
from perdure_contracts.frames import BrokenChain
from perdure_contracts.http import AGENT_PATH, BLOB_PATH
from perdure_contracts.oplog_api import CHECK_CHAIN, HISTORY, SEARCH, ChainReport, HistoryRequest
from perdure_contracts.payloads import Blob
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_contracts.views import EntryList, HitList, HitView
from perdure_gateway.access import router_for
from perdure_gateway.bodies import Download
from perdure_gateway.cluster import cluster_of
from perdure_gateway.queries import EntryFilter, HistoryPosition
from perdure_gateway.routes.agents import Agent
from perdure_gateway.views import entry_view

inspect = router_for(Permission.INSPECT)


@inspect.get(f"{AGENT_PATH}/oplog")
async def read_oplog(
    request: Request, agent: Agent, query: Annotated[HistoryPosition, Query()]
) -> EntryList:
    """A page of an agent's log. To follow it, send the last `cursor` and some seconds to `wait`."""
    page = await rpc.ask(
        cluster_of(request).nats,
        HISTORY,
        HistoryRequest(agent=str(agent), **query.model_dump()),
        timeout=query.wait + limits.REQUEST_SECONDS,
    )
    entries = [entry_view(entry) for entry in page.entries]
    return EntryList(entries=entries, cursor=page.cursor, more=page.more)


@inspect.get(f"{AGENT_PATH}/oplog/check")
async def check_oplog(request: Request, agent: Agent) -> ChainReport:
    """Check the hash chain of an agent's whole log."""
    nats, query = cluster_of(request).nats, AgentRequest(agent=str(agent))
    return await rpc.ask(nats, CHECK_CHAIN, query, timeout=limits.SLOW_REQUEST_SECONDS)


@inspect.get("/v1/search")
async def search_oplogs(request: Request, query: Annotated[EntryFilter, Query()]) -> HitList:
    """A page of entries from all logs, newest first. `agent` is a full id."""
    page = await rpc.ask(cluster_of(request).nats, SEARCH, query)
    hits = [HitView(agent=hit.agent, entry=entry_view(hit.entry)) for hit in page.hits]
    return HitList(hits=hits, cursor=page.cursor)


@inspect.get(BLOB_PATH, response_class=Download)
async def read_blob(
    request: Request, sha256: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], size: int
) -> Download:
    """The JSON text of a value that is too large to stand in its entry."""
    try:
        return Download(await cluster_of(request).storage.blobs.get(Blob(sha256=sha256, size=size)))
    except BrokenChain as error:
        detail = f"Nothing can be read here: {error}. Use an `href` from an entry as it stands."
        raise Refusal(Code.NOT_FOUND, detail) from None
