"""People, and the browsers in which they are signed in."""

import re
from typing import Literal

from pydantic import ConfigDict, Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.http import Timestamp
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Caller, Role

SIGN_IN_PAGE = "/console/sign-in"
LINKS_PATH = "/v1/sign-in-links"

# With an "@", and no ":" or "/", it is never taken for a token's name, a rule or an agent.
_ADDRESS = re.compile(r"[a-z0-9._%+'#=-]+@[a-z0-9.-]+", re.ASCII | re.IGNORECASE)

Way = Literal["token", "link", "oidc"]


class StoredPerson(Contract):
    """In the `PEOPLE` bucket, under `person.<the SHA-256 of the name>`."""

    version: Literal[1] = 1
    name: str
    role: Role | None
    """None, once they are off the list."""
    changed_at: Instant
    changed_by: str


class StoredSignIn(Contract):
    """In the `PEOPLE` bucket, under `browser.<id>`, or `link.<id>` for one that is on offer."""

    version: Literal[1] = 1
    name: str
    role: Role
    """At that time, for the record. Each request looks up the role anew."""
    way: Way
    groups: tuple[str, ...] = ()
    """Those of the provider's groups that gave a role."""
    seal: str
    """The SHA-256 of the browser's secret together with what vouched for it, such as a token."""
    at: Instant
    expires_at: Instant
    ended_at: Instant | None = None


class Me(Caller):
    permissions: list[str]
    """What the role allows, such as `decide` and `govern`."""


class Proof(Contract):
    """One of the two."""

    model_config = ConfigDict(extra="forbid")

    token: str = ""
    code: str = Field(default="", description="From a sign-in link.")


class SignInWays(Contract):
    provider: str | None
    """The host of the OpenID Connect provider, if there is one. A token always serves."""


class Departure(Contract):
    url: str


class Callback(Contract):
    """The query with which the provider sends a browser back."""

    state: str = ""
    code: str = ""
    error: str = ""
    error_description: str = ""


class SignInLink(Contract):
    path: str
    """On the gateway. Its code is in the fragment, which browsers send to no server."""
    expires_at: Timestamp


class Appointment(Contract):
    model_config = ConfigDict(extra="forbid")

    role: Role


class PersonView(Caller):
    changed_at: Timestamp
    changed_by: str


class PersonList(Contract):
    people: list[PersonView]
    groups: dict[str, Role]
    """The gateway's PERDURE_OIDC_ROLES, for those who are not listed."""


def is_person_name(name: str) -> bool:
    return len(name) <= limits.PERSON_NAME_CHARS and _ADDRESS.fullmatch(name) is not None


def checked_person_name(name: str) -> str:
    if not is_person_name(name):
        raise Refusal(
            Code.INVALID,
            f"{name[: limits.PERSON_NAME_CHARS]!r} cannot name a person. Use the address by which "
            "your provider knows them, such as ada@example.com.",
        )
    return name.lower()
