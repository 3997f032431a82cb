"""What a route can reach."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from nats.aio.client import Client
from pydantic import SecretStr
from starlette.requests import Request

from perdure_bus.roster import Roster
from perdure_bus.storage import Storage
from perdure_gateway.census import Census
from perdure_gateway.followers import Followers
from perdure_gateway.keyring import Keyring
from perdure_gateway.machines import Machines
from perdure_gateway.relay import Relay
from perdure_gateway.signin.browsers import Browsers
from perdure_gateway.signin.people import People
from perdure_gateway.signin.site import Site

if TYPE_CHECKING:
    from perdure_gateway.signin.oidc import Provider


@dataclass(frozen=True)
class Cluster:
    nats: Client
    storage: Storage
    roster: Roster
    census: Census
    keyring: Keyring
    webhook_key: SecretStr | None
    machines: Machines
    relay: Relay
    followers: Followers
    redaction_key: SecretStr
    site: Site
    people: People
    browsers: Browsers
    provider: "Provider | None"


def cluster_of(request: Request) -> Cluster:
    cluster: Cluster = request.app.state.cluster
    return cluster
