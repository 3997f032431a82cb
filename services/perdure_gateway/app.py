"""Wires the gateway: its handles on the cluster, the API, and the HTTP server."""

import asyncio
import contextlib
import functools
import socket
from collections.abc import AsyncIterator, Generator
from typing import TYPE_CHECKING

import uvicorn
from pydantic import Field, SecretStr
from starlette.types import ASGIApp

from perdure_bus.bell import hear
from perdure_bus.buckets import Bucket
from perdure_bus.roster import Roster
from perdure_bus.service import Service, allow_many_descriptors
from perdure_bus.settings import ServiceSettings
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.mission import Launcher
from perdure_contracts.people import StoredPerson, StoredSignIn
from perdure_contracts.streams import PEOPLE
from perdure_gateway.api import build_api
from perdure_gateway.census import Census
from perdure_gateway.cluster import Cluster
from perdure_gateway.connections import BoundedConnection, Doorstep
from perdure_gateway.followers import Followers
from perdure_gateway.keyring import Keyring
from perdure_gateway.machines import Machines
from perdure_gateway.mission.desk import Desk
from perdure_gateway.relay import Relay
from perdure_gateway.signin.browsers import Browsers
from perdure_gateway.signin.people import People
from perdure_gateway.signin.settings import SignInSettings
from perdure_gateway.signin.site import Site

if TYPE_CHECKING:
    from perdure_gateway.signin.oidc import Provider


class GatewaySettings(SignInSettings, ServiceSettings):
    http_host: str = "127.0.0.1"
    http_port: int = Field(ge=1, le=65535)
    admin_token: SecretStr = Field(min_length=limits.SHORTEST_KEY_CHARS)
    webhook_key: SecretStr | None = None
    policy_public_key: str | None = Field(default=None, pattern=r"^\s*[0-9A-Fa-f]{64}\s*$")
    """For guards to pin. Without it none can enrol."""
    mission: Launcher | None = None
    """A local stack says how to run the parcel mission. Without it, none is run."""


@contextlib.asynccontextmanager
async def wire(service: Service[GatewaySettings]) -> AsyncIterator[None]:
    settings = service.settings
    allow_many_descriptors()
    storage = await Storage.open(service.nats)
    keyring = await Keyring.open(storage.jetstream, settings.admin_token.get_secret_value())
    people = People(await Bucket.open(storage.jetstream, PEOPLE, StoredPerson), settings.oidc_roles)
    sign_ins = await Bucket.open(storage.jetstream, PEOPLE, StoredSignIn)
    roster = Roster(service.nats)
    await roster.open()
    service.spawn(roster.keep())
    census = Census(now())
    await census.listen(service.nats)
    machines = await Machines.open(service.nats, storage)
    relay = Relay(storage, settings.policy_public_key)
    service.spawn(relay.keep())
    await service.broker.start()

    api = build_api()
    api.state.cluster = Cluster(
        service.nats,
        storage,
        roster,
        census,
        keyring,
        settings.webhook_key,
        machines,
        relay,
        await Followers.open(storage, relay),
        settings.redaction_key,
        Site(settings.public_url, settings.other_names),
        people,
        Browsers(sign_ins, keyring, people, settings.oidc_issuer),
        _provider(settings),
    )
    api.state.desk = desk = Desk(settings.mission)
    server = _Server(api, Doorstep())
    with _listen(settings.http_host, settings.http_port) as listener:
        service.spawn(server.serve([listener]))
        yield
        await asyncio.gather(server.drain(), desk.close())


def _provider(settings: SignInSettings) -> "Provider | None":
    if not settings.oidc_issuer:
        return None
    # Imported late, so that a gateway with no provider does not wait for its libraries.
    from perdure_gateway.signin.oidc import Provider

    return Provider(settings)


class _Server(uvicorn.Server):
    """uvicorn as one task of a service, which keeps the signals and the logs to itself."""

    def __init__(self, api: ASGIApp, doorstep: Doorstep) -> None:
        config = uvicorn.Config(
            api,
            http=functools.partial(BoundedConnection, doorstep),  # type: ignore[arg-type]
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            headers=[("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")],
            timeout_keep_alive=limits.KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=limits.DRAIN_SECONDS,
        )
        super().__init__(config)
        self._doorstep = doorstep
        self._stopping = asyncio.Event()
        self._stopped = asyncio.Event()

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        await super().serve(sockets)
        self._stopped.set()

    async def main_loop(self) -> None:
        """It renews the Date header. uvicorn's own wakes ten times as often, to look for a stop."""
        while not await self.on_tick(0):
            self._doorstep.sweep()
            await hear(self._stopping, 1)

    async def drain(self) -> None:
        self.should_exit = True
        self._stopping.set()
        await self._stopped.wait()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise SystemExit(
            f"The gateway cannot listen on {host}, port {port}: {error.strerror}. "
            "Set PERDURE_HTTP_HOST or PERDURE_HTTP_PORT to another."
        ) from None
