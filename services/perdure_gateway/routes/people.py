"""The people who sign in through the OIDC provider, and their roles."""

from http import HTTPStatus

from fastapi import Request

from perdure_contracts.people import Appointment, PersonList, PersonView
from perdure_contracts.tokens import Permission, Role
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import JSON, documented_body, read_json
from perdure_gateway.cluster import cluster_of

appoint = router_for(Permission.APPOINT)

_ROLE = {"type": "object", "properties": {"role": {"enum": list(Role)}}, "required": ["role"]}


@appoint.get("/v1/people")
async def list_people(request: Request) -> PersonList:
    """Everyone on the list, by name, and the roles that the provider's groups give."""
    people = cluster_of(request).people
    views = [PersonView(**dict(person)) for person in await people.listed()]
    return PersonList(people=views, groups=dict(people.groups))


@appoint.put("/v1/people/{email}", openapi_extra=documented_body(JSON, _ROLE, required=True))
async def appoint_person(request: Request, email: str) -> PersonView:
    """Add a person, or change their role. It holds at once, also where they are signed in."""
    role = (await read_json(request, Appointment)).role
    person = await cluster_of(request).people.appoint(email, role, caller_of(request).name)
    return PersonView(**dict(person))


@appoint.delete("/v1/people/{email}", status_code=HTTPStatus.NO_CONTENT)
async def remove_person(request: Request, email: str) -> None:
    """Take a person off the list. They keep only a role that one of their groups gives."""
    await cluster_of(request).people.remove(email, caller_of(request).name)
