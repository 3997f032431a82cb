"""The request headers that routes read, and how OpenAPI describes them."""

import re
from typing import Any

from fastapi import Request

from perdure_contracts import http
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.traces import is_traceparent

_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+)', re.IGNORECASE)
_RESPOND_ASYNC = re.compile(r"(?:^|,)\s*respond-async\s*(?:$|[,;])", re.IGNORECASE)

_DESCRIPTIONS = {
    http.KEY_HEADER: "Names the request: UTF-8 text, or a JSON string. It is made if absent.",
    http.LAST_EVENT_HEADER: "Resume a stream of events after the one with this id.",
    "Prefer": "`wait=N` answers 202 if there is no result in N seconds; `respond-async`, now.",
    "traceparent": "The W3C trace that the invocation joins. One that cannot be read is ignored.",
}


def documented_headers(*names: str) -> dict[str, Any]:
    header = {"in": "header", "schema": {"type": "string"}}
    return {"parameters": [header | {"name": n, "description": _DESCRIPTIONS[n]} for n in names]}


def idempotency_key(request: Request) -> str:
    header = request.headers.get(http.KEY_HEADER)
    key = http.new_key() if header is None else http.decode_key(header.encode("latin-1"))
    request.state.key = key
    return key


def preferred_wait(request: Request, default: float) -> float:
    """RFC 7240's `wait` and `respond-async`. As it asks, what cannot be read is ignored."""
    preferences = ",".join(request.headers.getlist("Prefer"))
    if wait := _WAIT.search(preferences):
        return float(wait[1])
    return 0 if _RESPOND_ASYNC.search(preferences) else default


def traceparent(request: Request) -> str | None:
    header = request.headers.get("traceparent", "")
    return header if is_traceparent(header) else None


def wants_events(request: Request) -> bool:
    return http.EVENTS_MEDIA_TYPE in ",".join(request.headers.getlist("Accept")).lower()


def last_event_id(request: Request, default: int | None = None) -> int | None:
    if not (header := request.headers.get(http.LAST_EVENT_HEADER)):
        return default
    if not re.fullmatch("[0-9]{1,18}", header):
        detail = f"{http.LAST_EVENT_HEADER} is not a number. Send the `id` of the last event."
        raise Refusal(Code.MALFORMED, detail)
    return int(header)
