"""Accepting an invocation into an agent's log, once. The caller holds `resident.admitting`."""

import asyncio
import hashlib
import json
import secrets

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.entries import Create, Invoke, Schedule
from perdure_contracts.executor_api import InvokeRequest
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import receipt_key
from perdure_executor.deployment import Deployment
from perdure_executor.driver import Driver
from perdure_executor.requests import cards
from perdure_executor.resident import Resident
from perdure_replay.schedules import next_time
from perdure_replay.state import Invocation


async def find(resident: Resident, key: str) -> Invocation | None:
    """The invocation with this key, be it scheduled, under way, or behind a snapshot."""
    state = resident.journal.state
    if known := state.invocations.get(key):
        return known
    if schedule := state.schedules.get(key):
        return Invocation(schedule.index, schedule.digest)
    if not state.has_receipts:
        return None
    receipt = await resident.node.storage.receipts.get(receipt_key(resident.agent, key))
    if receipt is None or not state.counts(receipt.finish.index):
        return None
    return Invocation(receipt.index, receipt.digest, receipt.finish)


async def admit(
    resident: Resident, deployment: Deployment, request: InvokeRequest, args: str
) -> None:
    journal, agent = resident.journal, resident.agent
    digest = _digest(request, args)
    if known := await find(resident, request.key):
        if known.digest != digest:
            detail = f"The key {request.key!r} was already used for another method or other"
            raise Refusal(Code.KEY_REUSED, f"{detail} arguments on {agent}. Use a new key.")
        return
    await resident.refuse_if_stopped()
    _check_room(resident, request)
    first = _first_time(request)
    args = await resident.node.deployments.check(deployment, agent, request.method, args)
    if resident.driver and not resident.driver.replayed:
        # If the agent has diverged, its log must stay as it is.
        await resident.driver.between_turns(lambda _: asyncio.sleep(0))
    driver = resident.driver or create(resident, deployment)
    if request.card:
        cards.hold(resident, request.card)
    what = {"method": request.method, "args": args, "digest": digest, "caller": request.caller}
    if first is None:
        journal.add(
            Invoke(
                key=request.key, awaited=request.awaited, traceparent=request.traceparent, **what
            )
        )
    else:
        journal.add(
            Schedule(id=request.key, next=first, cron=request.cron, zone=request.zone, **what)
        )
    driver.poke()


def create(resident: Resident, deployment: Deployment) -> Driver:
    incarnation = secrets.token_hex(16)
    agent, revision = str(resident.agent), deployment.revision
    resident.journal.add(Create(agent=agent, incarnation=incarnation, revision=revision))
    return resident.start(deployment)


def _check_room(resident: Resident, request: InvokeRequest) -> None:
    state, agent = resident.journal.state, resident.agent
    if request.at is None and request.cron is None:
        if len(state.queue) >= limits.QUEUED_INVOCATIONS:
            detail = f"{agent} has {len(state.queue)} invocations waiting. Try again later."
            raise Refusal(Code.OVERLOADED, detail)
    elif len(state.schedules) >= limits.SCHEDULES:
        raise Refusal(Code.TOO_LARGE, f"{agent} has {limits.SCHEDULES} schedules. Cancel some.")


def _first_time(request: InvokeRequest) -> int | None:
    if request.cron is None:
        return None if request.at is None else max(request.at, 1)
    first = next_time(request.cron, request.zone, max(now(), request.at or 0))
    if first is None:
        raise Refusal(
            Code.INVALID, f"No time ever matches {request.cron!r}. Check its day and month."
        )
    return first


def _digest(request: InvokeRequest, args: str) -> str:
    """The same for requests that differ only in spacing and in the order of keys."""
    try:
        canonical = json.dumps(
            [request.method, json.loads(args), request.cron, request.zone], sort_keys=True
        )
    except (ValueError, RecursionError) as error:
        raise Refusal(Code.MALFORMED, f"The arguments cannot be read as JSON: {error}") from None
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]
