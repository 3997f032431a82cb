"""Developers' machines, as people see and manage them."""

import asyncio
import contextlib
from functools import partial
from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Request

from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.machines import (
    PATH,
    Invitation,
    Invite,
    MachineList,
    MachineView,
    StoredMachine,
)
from perdure_contracts.problems import Refusal
from perdure_contracts.tokens import Permission
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import documented_json, read_json
from perdure_gateway.cluster import Cluster, cluster_of
from perdure_gateway.queries import Page

observe = router_for(Permission.OBSERVE)
enrol = router_for(Permission.ENROL)


@enrol.post(PATH, status_code=HTTPStatus.CREATED, openapi_extra=documented_json(Invite))
async def invite_machine(request: Request) -> Invitation:
    """Make the token with which one machine enrols under this name. It is shown this once."""
    invite = await read_json(request, Invite)
    return await cluster_of(request).machines.invite(invite, caller_of(request).name)


@observe.get(PATH)
async def list_machines(request: Request, query: Annotated[Page, Query()]) -> MachineList:
    """A page of the machines, by name, each with its last report."""
    cluster = cluster_of(request)
    found = await cluster.machines.after(query.cursor, query.limit + 1)
    page = found[: query.limit]
    cursor = page[-1].name if len(found) > len(page) else None
    return MachineList(machines=await _views(cluster, page), cursor=cursor)


@observe.get(f"{PATH}/{{name}}")
async def show_machine(request: Request, name: str) -> MachineView:
    """One machine, with its last report."""
    cluster = cluster_of(request)
    return (await _views(cluster, [await cluster.machines.named(name)]))[0]


@enrol.delete(f"{PATH}/{{name}}", status_code=HTTPStatus.NO_CONTENT)
async def revoke_machine(request: Request, name: str) -> None:
    """Revoke a machine's invitation or credential, and its key in the record."""
    await cluster_of(request).machines.end(name, caller_of(request).name)


async def _views(cluster: Cluster, machines: list[StoredMachine]) -> list[MachineView]:
    # A gateway that cannot read the policy can still show all else.
    with contextlib.suppress(Refusal):
        await cluster.relay.catch_up()
    return await asyncio.gather(*map(partial(_view, cluster), machines))


async def _view(cluster: Cluster, machine: StoredMachine) -> MachineView:
    heard, state = await cluster.machines.last_report(machine), machine.state(now())
    is_recent = heard is not None and now() - heard.at < limits.MACHINE_SILENCE_SECONDS * SECOND
    return MachineView(
        **dict(machine),
        state=state,
        last_seen=heard.at if heard else machine.enrolled_at,
        online=is_recent and state == "enrolled",
        contained=cluster.relay.measures_on(machine.name),
        report=heard.report if heard else None,
    )
