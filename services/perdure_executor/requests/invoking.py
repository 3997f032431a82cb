"""Invoking a method, and waiting for its result."""

import time

from perdure._hosting.deployment import Deployment
from perdure_bus.bell import hear
from perdure_contracts import executor_api as api
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Code, Refusal
from perdure_executor.requests import admission
from perdure_executor.resident import Resident
from perdure_executor.residents import Residents
from perdure_executor.seat import Seat
from perdure_replay.admission import check_unlogged
from perdure_replay.attempts import BAD_VALUE


async def invoke(residents: Residents, request: api.InvokeRequest) -> api.Progress:
    agent, arrived = AgentId.parse(request.agent), time.monotonic()
    async with residents.visit(agent) as resident:
        node = resident.node
        args = await node.storage.blobs.text(request.args)
        async with resident.admitting:
            driver = resident.driver
            deployment = driver.deployment if driver else await node.deployments.current(agent)
            agent_type = deployment.definitions.agents[agent.type]
            method = agent_type.methods.get(request.method)
            logged = not agent_type.ephemeral and not (method and method.read_only)
            if logged:
                await admission.admit(resident, deployment, request, args)
        if logged:
            return await progress(resident, request)
        check_unlogged(request, ephemeral=agent_type.ephemeral)
        if not agent_type.ephemeral:
            return await _read(residents, resident, deployment, request, args, arrived)
    async with residents.visit_ephemeral(agent, request.key) as copy:
        async with copy.admitting:
            await admission.admit(copy, deployment, request, args)
        return await progress(copy, request)


async def progress(resident: Resident, request: api.AwaitRequest) -> api.Progress:
    journal, key = resident.journal, request.key
    known = await admission.find(resident, key)
    if known is None:
        await resident.confirm()
        raise Refusal(Code.NOT_FOUND, f"{resident.agent} has no invocation with the key {key!r}.")
    if known.finish is None and request.wait:
        await resident.refuse_if_stopped()
        if known.finish is None:
            await _wait(resident, key, request.wait)
        # A schedule that fell due meanwhile is now an invocation.
        known = known if known.finish else await admission.find(resident, key) or known
    index = known.index if journal.durable else None
    if (finish := known.finish) is None:
        await resident.refuse_if_stopped()
        await journal.acknowledged(known.index)
        return api.Progress(index=index, executor=None if journal.durable else resident.node.id)
    await journal.acknowledged(finish.index)
    result = finish.result
    resident.answered = True
    if result is not None and not journal.durable:
        result = await resident.node.storage.blobs.payload(await journal.text(result))
    return api.Progress(
        index=index, finished=Result(outcome=finish.outcome, result=result, error=finish.error)
    )


async def _wait(resident: Resident, key: str, seconds: float) -> None:
    node, finished = resident.node, resident.finishing(key)
    await hear(finished, seconds)
    # The caller's next request would go to the new owner, who knows nothing of an ephemeral agent.
    if not resident.journal.durable and node.roster.owner(resident.agent.shard) != node.id:
        await hear(finished, node.settings.drain_seconds)


async def _read(
    residents: Residents,
    resident: Resident,
    deployment: Deployment,
    request: api.InvokeRequest,
    args: str,
    arrived: float,
) -> api.Progress:
    async def look(seat: Seat) -> Result:
        result = await seat.read(request.method, args)
        if result.error and result.error.type == "ReadOnlyViolation":
            resident.node.seating.give_up(seat)  # It may have changed the copy that it ran on.
        return result

    if resident.driver:
        result = await resident.driver.between_turns(look)
    else:
        # As a new agent would answer. Being read does not create it.
        async with residents.visit_ephemeral(resident.agent, None) as blank:
            result = await admission.create(blank, deployment).between_turns(look)
    await resident.confirm(arrived)
    if result.error and result.error.type == BAD_VALUE and result.error.message.startswith("Wrong"):
        raise Refusal(Code.INVALID, result.error.message)
    if isinstance(result.result, str):
        result.result = await resident.node.storage.blobs.payload(result.result)
    return api.Progress(finished=result)
