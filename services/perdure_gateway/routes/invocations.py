"""Invoking a method, and waiting for its result."""

import math
import re
import time
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query, Request, Response
from starlette.requests import ClientDisconnect

from perdure_contracts import http, limits
from perdure_contracts.executor_api import AWAIT, INVOKE, AwaitRequest, InvokeRequest
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Blob, Result
from perdure_contracts.tokens import Permission
from perdure_gateway.access import authenticate, caller_of, router_for
from perdure_gateway.bodies import documented_body, read_arguments
from perdure_gateway.cluster import cluster_of
from perdure_gateway.problems import failed_invocation
from perdure_gateway.routes.agents import Agent

operate = router_for(Permission.OPERATE)
inspect = router_for(Permission.INSPECT)

_JSON = "application/json"
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"model": http.Returned},
    202: {"model": http.Accepted, "headers": {"Location": {"schema": {"type": "string"}}}},
}
_PREFER = {
    "in": "header",
    "name": "Prefer",
    "schema": {"type": "string"},
    "description": "`wait=N` answers 202 if there is no result in N seconds; `respond-async`, now.",
}
_KEY = {
    "in": "header",
    "name": http.KEY_HEADER,
    "schema": {"type": "string"},
    "description": "Names the invocation: UTF-8 text, or a JSON string. It is made if absent.",
}

_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+)', re.IGNORECASE)
_RESPOND_ASYNC = re.compile(r"(?:^|,)\s*respond-async\s*(?:$|[,;])", re.IGNORECASE)


@operate.post(
    f"{http.AGENT_PATH}/invoke/{{method}}",
    responses=_ANSWERS,
    openapi_extra={"parameters": [_KEY, _PREFER]}
    | documented_body(_JSON, {"type": "object"}, required=False),
)
async def invoke(request: Request, agent: Agent, method: str) -> Response:
    """Invoke a method, or join the invocation that has this key, and wait for its result."""
    cluster = cluster_of(request)
    header = request.headers.get(http.KEY_HEADER)
    key = http.new_key() if header is None else http.decode_key(header.encode("latin-1"))
    request.state.key = key
    wait = _preferred_wait(request, default=math.inf)
    invocation = InvokeRequest(
        agent=str(agent),
        key=key,
        wait=min(wait, limits.LONG_POLL_SECONDS),
        method=method,
        args=await cluster.storage.blobs.payload(await read_arguments(request)),
        caller=caller_of(request).name,
        detached=not wait,
    )
    deadline = time.monotonic() + wait
    progress = await cluster.roster.ask(agent, INVOKE, invocation, invocation.wait)
    # Whoever asked not to wait gets 202 even if there is a result, and so has one case to handle.
    result = progress.finished if wait else None
    return await _answer(request, agent, key, result, deadline)


@inspect.get(
    f"{http.AGENT_PATH}/result", responses=_ANSWERS, openapi_extra={"parameters": [_PREFER]}
)
async def read_result(
    request: Request, agent: Agent, key: str, wait: Annotated[float, Query(ge=0)] = 0
) -> Response:
    """The result of the invocation that has this key, or 202 if it has none in `wait` seconds."""
    request.state.key = http.checked_key(key)
    deadline = time.monotonic() + _preferred_wait(request, default=wait)
    return await _answer(request, agent, key, await _poll(request, agent, key, deadline), deadline)


def _preferred_wait(request: Request, default: float) -> float:
    """RFC 7240's `wait` and `respond-async`. As it asks, what cannot be read is ignored."""
    preferences = ",".join(request.headers.getlist("Prefer"))
    if wait := _WAIT.search(preferences):
        return float(wait[1])
    return 0 if _RESPOND_ASYNC.search(preferences) else default


async def _poll(request: Request, agent: AgentId, key: str, deadline: float) -> Result | None:
    wait = max(0, min(deadline - time.monotonic(), limits.LONG_POLL_SECONDS))
    query = AwaitRequest(agent=str(agent), key=key, wait=wait)
    return (await cluster_of(request).roster.ask(agent, AWAIT, query, wait)).finished


async def _answer(
    request: Request, agent: AgentId, key: str, result: Result | None, deadline: float
) -> Response:
    """Poll on until there is a result or the deadline passes, and say which it was."""
    while result is None and time.monotonic() < deadline:
        if await request.is_disconnected():
            raise ClientDisconnect
        # A wait can last for days, and must not outlive its token.
        await authenticate(request)
        result = await _poll(request, agent, key, deadline)

    headers = {http.KEY_HEADER: http.encode_key(key)}
    if result is None:
        # The key goes in the query, since clients would resolve a segment such as "..".
        headers["Location"] = f"{http.agent_path(agent)}/result?key={quote(key, safe='')}"
        accepted = http.Accepted(agent=str(agent), key=key)
        return Response(accepted.model_dump_json(), HTTPStatus.ACCEPTED, headers, _JSON)
    if result.outcome != "ok":
        return failed_invocation(request, result)
    if isinstance(result.result, Blob):
        value = await cluster_of(request).storage.blobs.get(result.result)
    else:
        value = (result.result or "null").encode()
    return Response(http.wrap_result(value), HTTPStatus.OK, headers, _JSON)
