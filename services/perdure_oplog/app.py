"""The oplog service's settings and wiring."""

import contextlib
from collections.abc import AsyncIterator

from pydantic import Field, SecretStr

from perdure_bus.service import Service
from perdure_bus.settings import ServiceSettings
from perdure_contracts.names import SHARDS
from perdure_oplog.provision import provision


class Settings(ServiceSettings):
    database_url: SecretStr
    streams: int = Field(default=8, ge=1, le=SHARDS)
    """How many streams hold the logs. It counts only when the cluster is created."""
    replicas: int = Field(default=1, ge=1, le=5)
    """How many NATS servers keep a copy of each stream that is created."""


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    settings = service.settings
    await provision(service.nats, settings.streams, settings.replicas)
    await service.broker.start()
    yield
