"""Cancelling an invocation, and interrupting, resuming, deleting and inspecting an agent."""

import contextlib
from collections.abc import AsyncIterator

from perdure_contracts import executor_api as api
from perdure_contracts.endpoints import Nothing
from perdure_contracts.entries import Cancel, Delete, Finish, Park, Resume, Unschedule
from perdure_contracts.payloads import Failure
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import agent_key
from perdure_executor import recalls
from perdure_executor.requests import admission
from perdure_executor.resident import Resident
from perdure_replay.attempts import abandoned


async def cancel(resident: Resident, request: api.CancelRequest) -> Nothing:
    async with resident.admitting:
        driver = await resident.existing()
        journal, state = resident.journal, resident.journal.state
        key = request.key or (state.running.key if state.running else None)
        if key is None:
            raise Refusal(Code.CONFLICT, f"{resident.agent} is running no invocation.")
        known = await admission.find(resident, key)
        queued = next((invoke for invoke in state.queue if invoke.key == key), None)
        if known is None:
            raise Refusal(Code.NOT_FOUND, f"{resident.agent} has nothing with the key {key!r}.")
        if known.finish and known.finish.outcome != "cancelled":
            raise Refusal(Code.CONFLICT, f"The invocation {key!r} has already finished.")
        if key in state.schedules:
            journal.add(Unschedule(id=key, by=request.by))
            resident.wake(key)
        elif queued:
            journal.add(Cancel(invocation=queued.index, by=request.by, error=request.error))
            resident.finished(queued)
        elif not known.finish and state.running and state.cancelling != "asked":
            journal.add(Cancel(invocation=state.running.index, by=request.by))
        driver.poke()
    await journal.committed()
    return Nothing()


async def interrupt(resident: Resident, request: api.ControlRequest) -> Nothing:
    async with resident.admitting:
        await resident.existing()
        if not resident.journal.state.parked:
            async with resident.stopped("was interrupted"):
                resident.journal.add(Park(reason=f"{request.by} interrupted it.", by=request.by))
    return Nothing()


async def resume(resident: Resident, request: api.ControlRequest) -> Nothing:
    async with resident.admitting:
        await resident.existing()
        if resident.halted or resident.journal.state.parked:
            async with resident.stopped("was resumed"):
                await resident.node.storage.halts.delete(agent_key(resident.agent))
                if resident.journal.state.parked:
                    resident.journal.add(Resume(by=request.by))
    return Nothing()


async def delete(resident: Resident, request: api.ControlRequest) -> Nothing:
    async with resident.admitting:
        if resident.journal.state.deleted:
            await resident.confirm()
            return Nothing()
        driver = await resident.existing()
        async with cutting_off(resident, "was deleted"):
            # With its log gone, nobody could revoke them any more.
            for loan in resident.journal.state.holdings.loans.values():
                if loan.to != str(resident.agent):
                    await recalls.recall(driver, loan)
            resident.journal.add(Delete(by=request.by))
    return Nothing()


@contextlib.asynccontextmanager
async def cutting_off(resident: Resident, why: str) -> AsyncIterator[None]:
    """Stop the agent for a block that ends its history. Every open Start gets its End first."""
    journal = resident.journal
    async with resident.stopped(why):
        for start in list(journal.state.calls):
            if resident.driver:
                resident.driver.calls.withdraw_hold(start)
            journal.add(abandoned(start))
        await journal.committed()
        state = journal.state
        unfinished = [
            (each, state.invocations[each.key]) for each in (state.running, *state.queue) if each
        ]
        yield
        await journal.committed()
        # Told only to try again, whoever waits would have its invocation accepted a second time.
        error = Failure.of("Cancelled", f"{resident.agent} {why} before the invocation finished.")
        for invoke, invocation in unfinished:
            if invoke.key not in journal.state.invocations:
                invocation.finish = Finish(outcome="cancelled", error=error)
            resident.nudge_caller(invoke)


async def inspect(resident: Resident, _: api.AgentRequest) -> api.Inspection:
    driver = await resident.existing()
    state = resident.journal.state
    awaited = (call.promise for call in state.calls.values() if not call.abandoned)
    inspection = api.Inspection(
        revision=state.revision,
        initial_cards=driver.deployment.wallet(resident.agent.type).cards,
        holdings=state.holdings,
        schedules=list(state.schedules.values()),
        promises=sorted({name for name in awaited if name and name not in state.promises}),
        holds=[call.hold.id for call in state.calls.values() if call.hold],
    )
    await resident.journal.committed()
    return inspection
