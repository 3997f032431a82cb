"""Requests about what an agent waits for: promises, and other agents."""

import json

from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.endpoints import Nothing
from perdure_contracts.entries import Complete
from perdure_contracts.problems import Code, Refusal
from perdure_executor import vetting
from perdure_executor.calls import holding
from perdure_executor.resident import Resident
from perdure_replay.cycles import waits_of


async def complete(resident: Resident, request: api.CompleteRequest) -> Nothing:
    journal = resident.journal
    value = await journal.text(request.value)
    if not vetting.is_value(value):
        raise Refusal(Code.MALFORMED, "A promise's value must be JSON. Put a string in quotes.")
    async with resident.admitting:
        driver = await resident.existing()
        state = journal.state
        if request.born not in (None, state.born):
            raise Refusal(Code.NOT_FOUND, f"The {resident.agent} that this URL was for is deleted.")
        if (known := state.promises.get(request.name)) is not None:
            if json.loads(await journal.text(known)) != json.loads(value):
                detail = f"The promise {request.name!r} already has another value, which it keeps."
                raise Refusal(Code.CONFLICT, detail)
        elif len(state.promises) >= limits.PROMISES:
            raise Refusal(
                Code.TOO_LARGE, f"{resident.agent} has {limits.PROMISES} promises already."
            )
        else:
            journal.add(Complete(name=request.name, value=value, by=request.by))
            driver.calls.nudge()
    await journal.committed()
    return Nothing()


async def promise_url(resident: Resident, request: api.PromiseRequest) -> api.PromiseUrl:
    await resident.existing()
    born = resident.journal.state.born
    return api.PromiseUrl(
        url=resident.node.settings.webhook_url(resident.agent, born, request.name)
    )


async def nudge(resident: Resident, _: api.AgentRequest) -> Nothing:
    """If it was not in memory, the visit alone has made it ask again."""
    if is_held := any(call.hold for call in resident.journal.state.calls.values()):
        async with resident.admitting:
            holding.bring_forward(resident.journal)
    if resident.driver:
        resident.driver.calls.nudge()
    if is_held:
        await resident.confirm()
    return Nothing()


async def waits(resident: Resident, request: api.AwaitRequest) -> api.Waits:
    return api.Waits(calls=waits_of(resident.journal.state, request.key))
