"""What the test, or an agent, can ask of an agent. A refusal is the one that a cluster gives."""

import json
from typing import TYPE_CHECKING

from perdure._signatures import BadValue
from perdure.testing._resident import Resident
from perdure_contracts.entries import Cancel, Complete, Grant, Unschedule
from perdure_contracts.executor_api import InvokeRequest
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Failure, Result
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Ruling
from perdure_replay import admission

if TYPE_CHECKING:
    from perdure.testing._world import World

BY = "test"


def resolve(world: "World", agent: str) -> AgentId:
    app, types = world.code.deployment.manifest.app, world.code.app.agents
    if "/" not in agent:
        raise Refusal(Code.INVALID, f"{agent!r} does not name an agent. Write Type/name.")
    found = AgentId.parse(f"{app}/{agent}" if agent[0].isupper() else agent)
    if found.app != app:
        raise Refusal(Code.NOT_FOUND, f'This test runs the app "{app}", and not "{found.app}".')
    admission.check_type(found, types)
    return found


def existing(world: "World", agent: str) -> Resident:
    found = resolve(world, agent)
    if (resident := world.residents.get((str(found), None))) is None:
        raise Refusal(Code.NOT_FOUND, f"{found} does not exist. Invoking it creates it.")
    return resident


def invoke(world: "World", request: InvokeRequest) -> Resident | Result:
    """The agent that has accepted the invocation, or else a read-only method's result."""
    agent = resolve(world, request.agent)
    definition = world.code.app.agents[agent.type]
    admission.check_method(agent, request.method, definition.methods)
    method = definition.methods[request.method]
    if definition.ephemeral or method.read_only:
        admission.check_unlogged(request, ephemeral=definition.ephemeral)
    try:
        args = method.signature.accept(str(request.args))
    except BadValue as error:
        raise Refusal(Code.INVALID, str(error)) from None
    first = admission.first_time(request, world.loop.clock)
    place = (str(agent), request.key if definition.ephemeral else None)
    resident = world.residents.get(place) or Resident(world, agent, repr(place))
    if method.read_only:
        result = resident.read(request.method, args)
        if place not in world.residents:  # Being read does not create it.
            resident.drop_copy()
        return result
    world.residents[place] = resident
    digest = admission.digest_of(request, str(request.args))
    if known := resident.find(request.key):
        admission.check_repeat(request, digest, known)
        return resident
    if (card := request.card) and card not in resident.state.holdings.cards:
        resident.add(Grant(**dict(card)))
    resident.add(admission.entry_for(request, args, digest, first))
    return resident


def known(resident: Resident, key: str) -> Resident:
    if resident.find(key) is None:
        raise Refusal(Code.NOT_FOUND, f"{resident.agent} has no invocation with the key {key!r}.")
    return resident


def cancel(resident: Resident, key: str | None, by: str = BY, error: Failure | None = None) -> None:
    state = resident.state
    key = key or (state.running.key if state.running else None)
    if key is None:
        raise Refusal(Code.CONFLICT, f"{resident.agent} is running no invocation.")
    if finish := known(resident, key).finish_of(key):
        if finish.outcome != "cancelled":
            raise Refusal(Code.CONFLICT, f"The invocation {key!r} has already finished.")
    elif key in state.schedules:
        resident.add(Unschedule(id=key, by=by))
    else:
        resident.add(Cancel(invocation=state.invocations[key].index, by=by, error=error))


def complete(resident: Resident, name: str, value: str) -> None:
    if (earlier := resident.state.promises.get(name)) is None:
        resident.add(Complete(name=name, value=value, by=BY))
    elif json.loads(str(earlier)) != json.loads(value):
        detail = f"The promise {name!r} already has another value, which it keeps."
        raise Refusal(Code.CONFLICT, detail)


def decide(world: "World", hold_id: str, *, approved: bool, note: str) -> None:
    for resident in world.residents.values():
        for hold in resident.holds:
            if hold.id == hold_id:
                return resident.rule(
                    hold, Ruling(approved=approved, how="person", by=BY, note=note)
                )
    if hold_id in world.held:
        raise Refusal(Code.CONFLICT, f"The hold {hold_id} is over: the first ruling stands.")
    raise Refusal(Code.NOT_FOUND, f"There is no hold {hold_id}. app.holds() lists them.")
