"""Accepting an invocation into an agent's log, once. The caller holds `resident.admitting`."""

import asyncio
import secrets

from perdure._hosting.deployment import Deployment
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.entries import Create, Invoke
from perdure_contracts.executor_api import InvokeRequest
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import receipt_key
from perdure_executor.backlog import overloaded
from perdure_executor.driver import Driver
from perdure_executor.requests import cards
from perdure_executor.resident import Resident
from perdure_replay.admission import check_repeat, digest_of, entry_for, first_time
from perdure_replay.state import AgentState, Invocation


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
    digest = digest_of(request, args)
    if known := await find(resident, request.key):
        check_repeat(request, digest, known)
        return
    await resident.refuse_if_stopped()
    _check_room(resident, request)
    first = first_time(request, now())
    args = await resident.node.deployments.check(deployment, agent, request.method, args)
    if resident.driver and not resident.driver.replayed:
        # If the agent has diverged, its log must stay as it is.
        await resident.driver.between_turns(lambda _: asyncio.sleep(0))
    driver = resident.driver or create(resident, deployment)
    if request.card:
        cards.hold(resident, request.card)
    waits = _must_wait(journal.state)
    entry = journal.add(entry_for(request, args, digest, first))
    if waits and isinstance(entry, Invoke):
        resident.node.backlog.add(entry)
    driver.poke()


def create(resident: Resident, deployment: Deployment) -> Driver:
    incarnation = secrets.token_hex(16)
    agent, revision = str(resident.agent), deployment.revision
    resident.journal.add(Create(agent=agent, incarnation=incarnation, revision=revision))
    return resident.start(deployment)


def _must_wait(state: AgentState) -> bool:
    return bool(state.running or state.queue or state.parked)


def _check_room(resident: Resident, request: InvokeRequest) -> None:
    state, agent = resident.journal.state, resident.agent
    if request.at is None and request.cron is None:
        if len(state.queue) >= limits.QUEUED_INVOCATIONS:
            detail = f"{agent} has {len(state.queue)} invocations waiting. Try again later."
            raise overloaded(detail)
        # Those with nothing to wait for still get in, so a few long queues shut out nobody else.
        if resident.node.backlog.is_full and _must_wait(state):
            raise overloaded(f"The executor of {agent} has too much waiting. Try again later.")
    elif len(state.schedules) >= limits.SCHEDULES:
        raise Refusal(Code.TOO_LARGE, f"{agent} has {limits.SCHEDULES} schedules. Cancel some.")
