"""What a route can reach."""

from dataclasses import dataclass

from nats.aio.client import Client
from pydantic import SecretStr
from starlette.requests import Request

from perdure_bus.roster import Roster
from perdure_bus.storage import Storage
from perdure_gateway.keyring import Keyring


@dataclass(frozen=True)
class Cluster:
    nats: Client
    storage: Storage
    roster: Roster
    keyring: Keyring
    webhook_key: SecretStr | None


def cluster_of(request: Request) -> Cluster:
    cluster: Cluster = request.app.state.cluster
    return cluster
