"""Talking to the oplog service as the gateway does."""

import contextlib
import re

import asyncpg
import pytest

from perdure_bus import rpc
from perdure_bus.record import encode_batch
from perdure_bus.storage import Storage
from perdure_contracts import limits, oplog_api
from perdure_contracts.problems import Refusal
from perdure_contracts.record_api import BATCH_SUBJECT, BatchHead, Position
from perdure_contracts.streams import Halt, agent_key
from tests.integration.bus.processes import get
from tests.integration.bus.writer import Writer, connected, new_app

METRICS_TOKEN = "sesame"


def environment(nats_server, database_url, **more):
    settings = {"database_url": database_url, "streams": 2, "metrics_token": METRICS_TOKEN} | more
    return nats_server.env | {f"PERDURE_{name.upper()}": str(v) for name, v in settings.items()}


def metric(service, name):
    text = get(service, "/metrics", METRICS_TOKEN)[1]
    return float(re.search(rf"^perdure_oplog_{re.escape(name)} (\S+)", text, re.M)[1])


async def execute(database_url, statement):
    connection = await asyncpg.connect(database_url)
    try:
        return await connection.fetch(statement)
    finally:
        await connection.close()


@contextlib.asynccontextmanager
async def open_client(nats_server):
    async with connected(nats_server) as (_, nats):
        await outrun(storage := await Storage.open(nats))
        yield Client(nats, storage)


async def outrun(storage):
    """No record service runs here, so say that it has passed whatever will be written."""
    positions = dict.fromkeys(storage.layout.shards_by_stream(), Position(2**40))
    head = BatchHead(first=0, size=0, checkpoint="", positions=positions, saved_at=0)
    await storage.jetstream.publish(BATCH_SUBJECT, encode_batch(head, ()))


class Client:
    """Its agents are in an app of their own, so that tests can share a service."""

    def __init__(self, nats, storage):
        self.nats, self.storage, self.app = nats, storage, new_app()

    def writer(self, name="a", **options):
        return Writer(self.storage, name, **{"app": self.app} | options)

    async def agent(self, name="a", **options):
        return await self.writer(name, **options).create()

    async def halt(self, writer, status, reason="It stopped.", length=None):
        halt = Halt(
            agent=writer.id, status=status, reason=reason, length=length or writer.head.length
        )
        await self.storage.halts.put(agent_key(writer.agent), halt)

    async def ask(self, endpoint, **fields):
        timeout = limits.LONG_POLL_SECONDS + limits.REQUEST_SECONDS
        return await rpc.ask(self.nats, endpoint, endpoint.request(**fields), timeout=timeout)

    async def refusal(self, endpoint, **fields):
        with pytest.raises(Refusal) as raised:
            await self.ask(endpoint, **fields)
        return raised.value

    async def pages(self, endpoint, **fields):
        pages = [await self.ask(endpoint, **fields)]
        while getattr(pages[-1], "more", pages[-1].cursor):
            pages.append(await self.ask(endpoint, **fields, cursor=pages[-1].cursor))
        return pages

    async def show(self, writer):
        return await self.ask(oplog_api.SHOW_AGENT, agent=writer.id)

    async def history(self, writer, **fields):
        pages = await self.pages(oplog_api.HISTORY, agent=writer.id, **fields)
        return [entry for page in pages for entry in page.entries]

    async def agents(self, **fields):
        pages = await self.pages(oplog_api.LIST_AGENTS, **{"app": self.app} | fields)
        return [summary.agent for page in pages for summary in page.agents]

    async def search(self, **fields):
        pages = await self.pages(oplog_api.SEARCH, **{"app": self.app} | fields)
        return [hit.entry for page in pages for hit in page.hits]
