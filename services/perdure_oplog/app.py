"""The oplog service's settings and wiring."""

import contextlib
import logging
import os
from collections.abc import AsyncIterator

from pydantic import Field

from perdure_bus import rpc
from perdure_bus.faults import every
from perdure_bus.otlp import Destination, find_destination
from perdure_bus.postgres import Database, DatabaseUrl
from perdure_bus.service import CannotStart, Service
from perdure_bus.settings import ServiceSettings
from perdure_bus.storage import Storage
from perdure_contracts import limits, oplog_api
from perdure_contracts.names import SHARDS
from perdure_oplog.chores import Chores
from perdure_oplog.collector import blob_collector, segment_collector
from perdure_oplog.exporter import Exporter
from perdure_oplog.history import History
from perdure_oplog.indexer import Indexer
from perdure_oplog.provision import provision
from perdure_oplog.queries import Queries
from perdure_oplog.schema import SCHEMA
from perdure_oplog.timeline import Timelines
from perdure_oplog.trimming import AuditTrimmer, trim_holds

log = logging.getLogger(__name__)

_EXPORT_SECONDS = 1


class Settings(ServiceSettings):
    database_url: DatabaseUrl
    streams: int = Field(default=8, ge=1, le=SHARDS)
    """How many streams hold the logs. It counts only when the cluster is created."""
    replicas: int = Field(default=1, ge=1, le=limits.STREAM_REPLICAS)
    """How many NATS servers keep a copy of each stream that is created."""
    archive_seconds: float = Field(default=15, gt=0, allow_inf_nan=False)
    """The pause between rounds of archiving, trimming and purging."""
    archive_entries: int = Field(default=200, ge=1)
    """How many entries of a log must be ready for the archive before a segment is made."""
    blob_grace_seconds: float = Field(
        default=3600, ge=limits.SHORTEST_GRACE_SECONDS, allow_inf_nan=False
    )
    """The least time for which a blob is kept after it is put, or last named."""
    otlp_url: str | None = None


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    settings = service.settings
    destination = _destination(settings)
    await provision(service.nats, settings.streams, settings.replicas)
    storage = await Storage.open(service.nats)
    history = History(service.nats, storage)
    async with contextlib.AsyncExitStack() as resources:
        database = await resources.enter_async_context(Database.open(settings.database_url, SCHEMA))
        indexer = Indexer(database, storage, tracing=destination is not None)
        queries, timelines = Queries(indexer), Timelines(indexer)
        rpc.answer(service.broker, oplog_api.HISTORY, history.read)
        rpc.answer(service.broker, oplog_api.CHECK_CHAIN, history.check)
        rpc.answer(service.broker, oplog_api.LIST_AGENTS, queries.list_agents)
        rpc.answer(service.broker, oplog_api.SHOW_AGENT, queries.show_agent)
        rpc.answer(service.broker, oplog_api.SEARCH, queries.search)
        rpc.answer(service.broker, oplog_api.LIST_INVOCATIONS, timelines.list_invocations)
        rpc.answer(service.broker, oplog_api.SHOW_TIMELINE, timelines.show)
        service.readiness.append(lambda: indexer.fault)
        service.spawn(indexer.keep())
        _keep_tidy(service, database, storage)
        if destination:
            exporter = await resources.enter_async_context(
                Exporter.open(database, destination, service.settings.redactor())
            )
            service.spawn(every(_EXPORT_SECONDS, exporter.export, "Traces are not being sent."))
        await service.broker.start()
        yield
        # These must stop before the database that they use is closed.
        await service.close()


def _keep_tidy(service: Service[Settings], database: Database, storage: Storage) -> None:
    settings = service.settings
    chores = Chores(database, storage, settings.archive_entries)
    for seconds, work, complaint in (
        (settings.archive_seconds, chores.do_round, "Logs are not being trimmed."),
        (limits.AUDIT_GRACE_SECONDS, AuditTrimmer(storage).trim, "AUDIT is not being trimmed."),
        (limits.AUDIT_GRACE_SECONDS, lambda: trim_holds(storage), "HOLDS is not being trimmed."),
        (settings.blob_grace_seconds, blob_collector(storage).sweep, "No blob is collected."),
        (settings.blob_grace_seconds, segment_collector(storage).sweep, "No segment is collected."),
    ):
        service.spawn(every(seconds, work, complaint))


def _destination(settings: Settings) -> Destination | None:
    try:
        return find_destination(settings.otlp_url, os.environ)
    except ValueError as error:
        if settings.otlp_url:
            raise CannotStart(str(error)) from None
        # OpenTelemetry's own variables may have been set for some other program.
        log.warning("Traces are off. %s", error)
        return None
