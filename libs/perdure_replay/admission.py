"""From a request to invoke a method to its entry in the log."""

import hashlib
import json
from collections.abc import Collection

from perdure_contracts.base import Instant
from perdure_contracts.entries import Invoke, Schedule
from perdure_contracts.executor_api import InvokeRequest
from perdure_contracts.names import AgentId, suggest
from perdure_contracts.problems import Code, Refusal
from perdure_replay.schedules import next_time
from perdure_replay.state import Invocation


def entry_for(
    request: InvokeRequest, args: str, digest: str, first: Instant | None
) -> Invoke | Schedule:
    what = {"method": request.method, "args": args, "digest": digest, "caller": request.caller}
    if first is not None:
        return Schedule(id=request.key, next=first, cron=request.cron, zone=request.zone, **what)
    return Invoke(key=request.key, awaited=request.awaited, traceparent=request.traceparent, **what)


def check_type(agent: AgentId, types: Collection[str]) -> None:
    if agent.type not in types:
        detail = f'The app "{agent.app}" has no agent type "{agent.type}".'
        raise Refusal(Code.NOT_FOUND, f"{detail} {suggest(agent.type, types)}")


def check_method(agent: AgentId, method: str, methods: Collection[str]) -> None:
    if method not in methods:
        detail = f'{agent.type}/{agent.name} has no public async method "{method}".'
        raise Refusal(Code.NOT_FOUND, f"{detail} {suggest(method, methods)}")


def check_unlogged(request: InvokeRequest, *, ephemeral: bool) -> None:
    """For an ephemeral agent or a read-only method, whose caller must stay for the result."""
    if request.detached or request.at is not None or request.cron is not None:
        what = "an ephemeral agent" if ephemeral else "a read-only method"
        detail = f"Nothing is logged for {what}, so it cannot be invoked without waiting."
        raise Refusal(Code.INVALID, detail)


def check_repeat(request: InvokeRequest, digest: str, known: Invocation) -> None:
    if known.digest != digest:
        detail = f"The key {request.key!r} was already used for another method or other"
        raise Refusal(Code.KEY_REUSED, f"{detail} arguments on {request.agent}. Use a new key.")


def first_time(request: InvokeRequest, now: Instant) -> Instant | None:
    if request.cron is None:
        return None if request.at is None else max(request.at, 1)
    first = next_time(request.cron, request.zone, max(now, request.at or 0))
    if first is None:
        raise Refusal(
            Code.INVALID, f"No time ever matches {request.cron!r}. Check its day and month."
        )
    return first


def digest_of(request: InvokeRequest, args: str) -> str:
    """The same for requests that differ only in spacing and in the order of keys."""
    try:
        canonical = json.dumps(
            [request.method, json.loads(args), request.at, request.cron, request.zone],
            sort_keys=True,
        )
    except (ValueError, RecursionError) as error:
        raise Refusal(Code.MALFORMED, f"The arguments cannot be read as JSON: {error}") from None
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]
