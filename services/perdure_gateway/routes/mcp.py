"""Deployed agents as MCP tools, over Streamable HTTP. There are no sessions to keep."""

import math
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from pydantic import ValidationError
from pydantic_core import from_json

from perdure_contracts import http, limits, mcp
from perdure_contracts.executor_api import INVOKE, InvokeRequest
from perdure_contracts.mcp import ErrorCode, Fault, Json
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_gateway import headers, problems, results
from perdure_gateway.access import caller_of, may_reach, require, router_for
from perdure_gateway.agent_tools import TOOL_NAME, Arguments, page_of, tools_of
from perdure_gateway.bodies import JSON, documented_body, read_body, uncrowded
from perdure_gateway.cluster import cluster_of

observe = router_for(Permission.OBSERVE)

_INSTRUCTIONS = (
    "Each tool invokes one method of a durable agent. `agent` says which agent of that type. "
    "An invocation goes on if the caller leaves: repeat the call with the same "
    "`idempotency_key` to get its result."
)
_ANSWERS: dict[int | str, dict[str, Any]] = {
    202: {"description": "There were only notifications."},
    "4XX": {
        "description": "A JSON-RPC error, or a problem if the request did not get that far.",
        "content": {JSON: {}, http.PROBLEM_MEDIA_TYPE: {}},
    },
}


@observe.post("/v1/mcp", responses=_ANSWERS, openapi_extra=documented_body(JSON, {}, required=True))
async def serve_mcp(request: Request, app: str | None = None) -> Response:
    """An MCP server with a tool for each method of each agent type, or of those of one `app`.

    Calling a tool takes a role that may invoke.
    """
    _check_origin(request)
    data = uncrowded(await read_body(request, limits.VALUE_BYTES))
    try:
        body = from_json(data, allow_inf_nan=False)
    except ValueError as error:
        fault = Fault(ErrorCode.PARSE, f"The body is not JSON: {error}. Send one JSON-RPC message.")
        return Response(mcp.encode(fault.answer()), HTTPStatus.BAD_REQUEST, media_type=JSON)

    # Only the revision 2025-03-26 has batches.
    batch = isinstance(body, list) and 0 < len(body) <= limits.MCP_BATCH_MESSAGES
    status, answers = HTTPStatus.OK, []
    for message in body if batch else [body]:
        is_sound = False
        try:
            if is_sound := _is_request(request, message):
                answers.append(await _answer(request, message, app))
        except Fault as fault:
            answers.append(fault.answer(message))
            status = status if batch else _status_of(fault, message, is_sound=is_sound)
    if not answers:
        return Response(status_code=HTTPStatus.ACCEPTED)
    return Response(mcp.encode(answers if batch else answers[0]), status, media_type=JSON)


def _check_origin(request: Request) -> None:
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2] != request.headers.get("Host"):
        raise Refusal(
            Code.FORBIDDEN, "A page of another site may not call this. Use an MCP client."
        )


def _is_request(request: Request, message: object) -> bool:
    """False for a notification, which needs no answer."""
    match message:
        case {"jsonrpc": "2.0", "method": str(), "id": identifier} if mcp.is_id(identifier):
            assert isinstance(message, dict)
            mcp.check_headers(message, request.headers, required=mcp.is_current(message))
            mcp.check_revision(message)
            _check_stated_revision(request, message)
            return True
        case {"jsonrpc": "2.0", "method": str(method), **rest} if "id" not in rest:
            if method != mcp.CALL:
                return False
    text = "This is not a JSON-RPC request. Send an object with jsonrpc, id and method."
    raise Fault(ErrorCode.INVALID_REQUEST, text)


def _check_stated_revision(request: Request, message: Json) -> None:
    stated = request.headers.get("MCP-Protocol-Version")
    if mcp.is_current(message) or message["method"] == "initialize":
        return
    if stated not in (None, *mcp.WITH_HANDSHAKE):
        raise Fault(
            ErrorCode.INVALID_PARAMS,
            f"params._meta lacks {mcp.VERSION_META}. Add it, or send in MCP-Protocol-Version the "
            "revision that `initialize` agreed on.",
        )


def _status_of(fault: Fault, message: object, *, is_sound: bool) -> HTTPStatus:
    if fault.code == ErrorCode.INVALID_PARAMS and is_sound:
        return HTTPStatus.OK
    if fault.code == ErrorCode.NO_SUCH_METHOD:
        # To a client of an earlier revision, 404 would say that its session has ended.
        return HTTPStatus.NOT_FOUND if mcp.is_current(mcp.part(message)) else HTTPStatus.OK
    return HTTPStatus.BAD_REQUEST


async def _answer(request: Request, message: Json, app: str | None) -> Json:
    if message["method"] == mcp.CALL:
        require(request, Permission.OPERATE)
        return mcp.answer(message, await _call(request, mcp.part(message, "params"), app))
    if message["method"] == mcp.LIST:
        revisions = await cluster_of(request).storage.apps.values()
        tools = tools_of(each for each in revisions if _is_served(request, each.manifest.app, app))
        return mcp.listing(message, page_of(tools, mcp.part(message, "params").get("cursor")))
    return mcp.introduce(message, "perdure", _INSTRUCTIONS)


def _is_served(request: Request, app: str, only_app: str | None) -> bool:
    return only_app in (None, app) and may_reach(request, app)


async def _call(request: Request, params: Json, only_app: str | None) -> Json:
    name = params.get("name")
    named = TOOL_NAME.fullmatch(name) if isinstance(name, str) else None
    if not (named and _is_served(request, named[1], only_app)):
        raise Fault(ErrorCode.INVALID_PARAMS, f"There is no such tool. Ask for {mcp.LIST}.")
    app, type_name, method = named.groups()
    try:
        arguments = Arguments.model_validate(params.get("arguments") or {})
    except ValidationError as error:
        return mcp.text_result(problems.invalid(error).detail, failed=True)

    key = http.new_key() if arguments.idempotency_key is None else arguments.idempotency_key
    try:
        agent = AgentId(app, type_name, arguments.agent).checked()
        return await _invoke(request, agent, method, arguments.args, http.checked_key(key))
    except Refusal as refusal:
        if refusal.code == Code.UNAUTHENTICATED:
            raise
        # The invocation may be in the log, and only its key can find it again.
        again = f" Use the idempotency_key {key!r}." if refusal.code == Code.UNAVAILABLE else ""
        return mcp.text_result(refusal.detail + again, failed=True)


async def _invoke(request: Request, agent: AgentId, method: str, args: Json, key: str) -> Json:
    cluster = cluster_of(request)
    invocation = InvokeRequest(
        agent=str(agent),
        key=key,
        method=method,
        args=await cluster.storage.blobs.payload(mcp.encode(args).decode()),
        caller=caller_of(request).name,
        traceparent=headers.traceparent(request),
        wait=limits.LONG_POLL_SECONDS,
    )
    progress = await cluster.roster.ask(agent, INVOKE, invocation, invocation.wait)
    result = progress.finished or await results.wait_for(request, agent, key, math.inf)
    assert result
    if result.outcome != "ok":
        return mcp.text_result(problems.failed_invocation(result).detail, failed=True)
    value = http.wrap_result(await results.value_of(request, result))
    return mcp.text_result(value.decode()) | {"structuredContent": from_json(value)}
