"""The oplog service's settings and wiring."""

import contextlib
from collections.abc import AsyncIterator

from pydantic import Field

from perdure_bus import rpc
from perdure_bus.postgres import Database, DatabaseUrl
from perdure_bus.service import Service
from perdure_bus.settings import ServiceSettings
from perdure_bus.storage import Storage
from perdure_contracts import oplog_api
from perdure_contracts.names import SHARDS
from perdure_oplog.history import History
from perdure_oplog.indexer import Indexer
from perdure_oplog.provision import provision
from perdure_oplog.queries import Queries
from perdure_oplog.schema import SCHEMA


class Settings(ServiceSettings):
    database_url: DatabaseUrl
    streams: int = Field(default=8, ge=1, le=SHARDS)
    """How many streams hold the logs. It counts only when the cluster is created."""
    replicas: int = Field(default=1, ge=1, le=5)
    """How many NATS servers keep a copy of each stream that is created."""


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    settings = service.settings
    await provision(service.nats, settings.streams, settings.replicas)
    storage = await Storage.open(service.nats)
    history = History(service.nats, storage)
    async with Database.open(settings.database_url, SCHEMA) as database:
        indexer = Indexer(database, storage)
        queries = Queries(indexer)
        rpc.answer(service.broker, oplog_api.HISTORY, history.read)
        rpc.answer(service.broker, oplog_api.CHECK_CHAIN, history.check)
        rpc.answer(service.broker, oplog_api.LIST_AGENTS, queries.list_agents)
        rpc.answer(service.broker, oplog_api.SHOW_AGENT, queries.show_agent)
        rpc.answer(service.broker, oplog_api.SEARCH, queries.search)
        service.readiness.append(lambda: indexer.fault)
        service.spawn(indexer.keep())
        await service.broker.start()
        yield
        # The indexer must stop before the database that it uses is closed.
        await service.close()
