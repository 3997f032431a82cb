"""Invoking a method now or later, following the invocation, and cancelling it."""

import math
import time
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Query, Request, Response

from perdure_contracts import http, limits
from perdure_contracts.executor_api import CANCEL, INVOKE, CancelRequest, InvokeRequest
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.times import parse_time, time_zone
from perdure_contracts.tokens import Permission
from perdure_gateway import headers, results
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import JSON, documented_body, read_arguments
from perdure_gateway.cluster import cluster_of
from perdure_gateway.events import EventStream, Follower
from perdure_gateway.headers import documented_headers
from perdure_gateway.queries import Cancellation, Timing
from perdure_gateway.routes.agents import Agent, agent_in_path

operate = router_for(Permission.OPERATE)
inspect = router_for(Permission.INSPECT)

_ARGUMENTS = documented_body(JSON, {"type": "object"}, required=False)
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"model": http.Returned},
    202: {"model": http.Accepted, "headers": {"Location": {"schema": {"type": "string"}}}},
}
# `invoke` reads its own path, since it is served by the `Shortcut`.
_INVOKE_PATH = [
    {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    for name in ("app", "type", "name", "method")
]
_INVOKE_HEADERS = documented_headers(
    http.KEY_HEADER, "Prefer", "traceparent", http.LAST_EVENT_HEADER
)


@operate.post(
    f"{http.AGENT_PATH}/invoke/{{method}}",
    responses=_ANSWERS | {200: _ANSWERS[200] | {"content": {http.EVENTS_MEDIA_TYPE: {}}}},
    openapi_extra=_ARGUMENTS | {"parameters": _INVOKE_PATH + _INVOKE_HEADERS["parameters"]},
)
async def invoke(request: Request) -> Response:
    """Invoke a method, or join the invocation that has this key, and wait for its result.

    With `Accept: text/event-stream` the answer is that of the `progress` route.
    """
    roster, path = cluster_of(request).roster, request.path_params
    agent = await agent_in_path(request, path["app"], path["type"], path["name"])
    invocation = await _invocation(request, agent, path["method"])
    if headers.wants_events(request):
        after = headers.last_event_id(request)
        progress = await roster.ask(agent, INVOKE, invocation)
        return await Follower(request, agent, invocation.key, progress).stream(after)

    wait = headers.preferred_wait(request, default=math.inf)
    invocation.wait, invocation.detached = min(wait, limits.LONG_POLL_SECONDS), not wait
    deadline = time.monotonic() + wait
    progress = await roster.ask(agent, INVOKE, invocation, invocation.wait)
    # Whoever asked not to wait gets 202 even if there is a result, and so has one case to handle.
    result = progress.finished if wait else None
    return await results.answer(request, agent, invocation.key, result, deadline)


(INVOKING,) = operate.routes


@operate.post(
    f"{http.AGENT_PATH}/schedule/{{method}}",
    status_code=HTTPStatus.ACCEPTED,
    responses={202: _ANSWERS[202]},
    openapi_extra=_ARGUMENTS | documented_headers(http.KEY_HEADER),
)
async def schedule(
    request: Request, agent: Agent, method: str, when: Annotated[Timing, Query()]
) -> Response:
    """Invoke a method once `at` a time, or by `cron`, and then not before `at`."""
    if when.at is None and when.cron is None:
        raise Refusal(Code.INVALID, "A schedule needs a time or a cron expression. Give one.")
    zone = None if when.zone is None else time_zone(when.zone)
    invocation = await _invocation(request, agent, method)
    invocation.at = None if when.at is None else parse_time(when.at, zone)
    invocation.cron, invocation.zone, invocation.detached = when.cron, when.zone, True
    await cluster_of(request).roster.ask(agent, INVOKE, invocation)
    return results.accepted(agent, invocation.key)


@inspect.get(
    f"{http.AGENT_PATH}/result", responses=_ANSWERS, openapi_extra=documented_headers("Prefer")
)
async def read_result(
    request: Request, agent: Agent, key: str, wait: Annotated[float, Query(ge=0)] = 0
) -> Response:
    """The result of the invocation that has this key, or 202 if it has none in `wait` seconds."""
    request.state.key = http.checked_key(key)
    wait = headers.preferred_wait(request, default=wait)
    deadline = time.monotonic() + wait
    progress = await results.poll(request, agent, key, wait)
    return await results.answer(request, agent, key, progress.finished, deadline)


@inspect.get(
    f"{http.AGENT_PATH}/progress",
    response_class=EventStream,
    openapi_extra=documented_headers(http.LAST_EVENT_HEADER),
)
async def follow_progress(
    request: Request, agent: Agent, key: str, after: Annotated[int | None, Query(ge=0)] = None
) -> EventStream:
    """A `progress` event for each report of this invocation, then a `result` or a `problem`."""
    request.state.key = http.checked_key(key)
    after = headers.last_event_id(request, default=after)
    progress = await results.poll(request, agent, key)
    return await Follower(request, agent, key, progress).stream(after)


@operate.post(f"{http.AGENT_PATH}/cancel", status_code=HTTPStatus.NO_CONTENT)
async def cancel(request: Request, agent: Agent, which: Annotated[Cancellation, Query()]) -> None:
    """Cancel the invocation or the schedule that has this key, or else the running invocation."""
    key = None if which.key is None else http.checked_key(which.key)
    order = CancelRequest(agent=str(agent), by=caller_of(request).name, key=key)
    await cluster_of(request).roster.ask(agent, CANCEL, order)


async def _invocation(request: Request, agent: AgentId, method: str) -> InvokeRequest:
    return InvokeRequest(
        agent=str(agent),
        key=headers.idempotency_key(request),
        method=method,
        args=await cluster_of(request).storage.blobs.payload(await read_arguments(request)),
        caller=caller_of(request).name,
        traceparent=headers.traceparent(request),
    )
