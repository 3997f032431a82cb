"""Moving an agent to another revision. The new code is tried on a second copy of the agent."""

from collections.abc import AsyncIterator

from perdure._hosting.deployment import Deployment
from perdure_contracts import executor_api as api
from perdure_contracts.base import now
from perdure_contracts.entries import Admit, Entry, Snapshot, Update
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import agent_key
from perdure_executor import snapshots, vetting
from perdure_executor.driver import Driver
from perdure_executor.journal import Journal
from perdure_executor.resident import Resident
from perdure_executor.seat import Diverged, Seat
from perdure_executor.workers.process import WorkerLost


async def update(resident: Resident, request: api.UpdateRequest) -> api.Updated:
    agent, journal, deployments = resident.agent, resident.journal, resident.node.deployments
    async with resident.admitting:
        driver = await resident.existing()
        new = await deployments.current(agent, request.revision)
        report = api.Updated(previous=journal.state.revision, revision=new.revision)
        if report.previous == report.revision and not resident.halted:
            return report
        try:
            _check_fit(resident, new)
            async with driver.still:
                snapshot = None
                if request.how == "snapshot":
                    snapshot = await _carry_over(resident, driver, new)
                else:
                    report.changed_results = await _try_replay(resident, new)
                if request.dry_run:
                    return report
                if snapshot:
                    await snapshots.complete(resident.node, journal, snapshot, new.revision)
                    journal.add(snapshot)
                _keep_doubts(journal, driver.deployment, new)
                journal.add(Update(revision=new.revision, by=request.by))
                driver.switch_to(new)
                await journal.committed()  # A replay must now begin from the new snapshot.
        except (Diverged, WorkerLost) as error:
            why = str(error) if isinstance(error, Diverged) else f"Its worker {error}."
            detail = f"{agent} cannot move to revision {new.revision}, and is unchanged. {why}"
            raise Refusal(Code.CONFLICT, detail) from None
        if resident.halted:
            async with resident.stopped("was updated"):
                await resident.node.storage.halts.delete(agent_key(agent))
    return report


def _check_fit(resident: Resident, new: Deployment) -> None:
    state, agent_type = resident.journal.state, new.definitions.agents[resident.agent.type]
    if agent_type.ephemeral:
        raise Diverged("Its type is ephemeral there.")
    pending = {each.method for each in state.queue} | {s.method for s in state.schedules.values()}
    if missing := pending - agent_type.methods.keys():
        raise Diverged(f"It has yet to run {min(missing)}(), which that revision lacks.")


def _keep_doubts(journal: Journal, old: Deployment, new: Deployment) -> None:
    """Behind middleware only an `Admit` says that a tool may have run, and these have none."""
    for start, call in journal.state.calls.items():
        tool = journal.agent.type, call.start.tool
        may_have_run = call.start.via == "tool" and call.attempts and not old.manifest.chain(*tool)
        if may_have_run and new.manifest.chain(*tool):
            journal.add(Admit(start=start))


async def _try_replay(resident: Resident, new: Deployment) -> int:
    seating, journal = resident.node.seating, resident.journal
    # Alone, so that code which kills its worker takes no other agent with it.
    seat, turn = await seating.replay(journal, new, alone=True, follow=False)
    seating.give_up(seat)
    stopped_short = journal.state.parked and journal.state.crashes
    if not stopped_short and not vetting.is_sound_turn(turn.outputs, journal.state):
        raise Diverged("The code makes calls after its last invocation has finished.")
    return turn.changed_results


async def _carry_over(resident: Resident, driver: Driver, new: Deployment) -> Snapshot:
    """A snapshot by the old code, as the new code has restored it and saved it again."""
    node, journal = resident.node, resident.journal
    if journal.state.running or journal.state.calls:
        raise Diverged("A snapshot is taken between invocations. Wait for this one, or cancel it.")

    async def capture(seat: Seat, deployment: Deployment) -> Snapshot:
        try:
            entry = await snapshots.capture(journal, deployment, seat)
        finally:
            node.seating.give_up(seat)
        if not isinstance(entry, Snapshot):
            raise Diverged(entry.reason)
        return entry

    seat, _ = await node.seating.replay(journal, driver.deployment, alone=True, follow=False)
    old = await capture(seat, driver.deployment)
    old.kept, old.at = journal.state.kept().model_dump_json(), now()
    seat, _ = await node.seating.restore(
        journal, new, old, _nothing(), [], alone=True, upgrade=True
    )
    snapshot = await capture(seat, new)
    snapshot.barrier = True
    return snapshot


async def _nothing() -> AsyncIterator[Entry]:
    entry: Entry
    for entry in ():
        yield entry
