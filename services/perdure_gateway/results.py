"""Waiting for an invocation's result, and answering with it."""

import time
from http import HTTPStatus
from urllib.parse import quote

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from perdure_contracts import http, limits
from perdure_contracts.executor_api import AWAIT, AwaitRequest, Progress
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Blob, Result
from perdure_gateway.access import authenticate
from perdure_gateway.bodies import JSON
from perdure_gateway.cluster import cluster_of
from perdure_gateway.problems import failed_invocation, respond


async def poll(request: Request, agent: AgentId, key: str, wait: float = 0) -> Progress:
    wait = max(0, min(wait, limits.LONG_POLL_SECONDS))
    query = AwaitRequest(agent=str(agent), key=key, wait=wait)
    return await cluster_of(request).roster.ask(agent, AWAIT, query, wait)


async def wait_for(request: Request, agent: AgentId, key: str, deadline: float) -> Result | None:
    result = None
    while result is None and (wait := deadline - time.monotonic()) > 0:
        if await request.is_disconnected():
            raise ClientDisconnect
        # A wait can last for days, and must not outlive its token.
        await authenticate(request)
        result = (await poll(request, agent, key, wait)).finished
    return result


async def answer(
    request: Request, agent: AgentId, key: str, result: Result | None, deadline: float
) -> Response:
    """Poll on until there is a result or the deadline passes, and say which it was."""
    result = result or await wait_for(request, agent, key, deadline)
    if result is None:
        return accepted(agent, key)
    if result.outcome != "ok":
        return respond(request, failed_invocation(result))
    body = http.wrap_result(await value_of(request, result))
    return Response(body, HTTPStatus.OK, {http.KEY_HEADER: http.encode_key(key)}, JSON)


def accepted(agent: AgentId, key: str) -> Response:
    headers = {
        http.KEY_HEADER: http.encode_key(key),
        # The key goes in the query, since clients would resolve a segment such as "..".
        "Location": f"{http.agent_path(agent)}/result?key={quote(key, safe='')}",
    }
    body = http.Accepted(agent=str(agent), key=key).model_dump_json()
    return Response(body, HTTPStatus.ACCEPTED, headers, JSON)


async def value_of(request: Request, result: Result) -> bytes:
    if isinstance(result.result, Blob):
        return await cluster_of(request).storage.blobs.get(result.result)
    return (result.result or "null").encode()
