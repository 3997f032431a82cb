import asyncio

from pydantic import SecretStr

from perdure_bus.postgres import Database
from perdure_contracts.entries import Wake
from perdure_oplog.indexer import Indexer
from perdure_oplog.provision import provision
from perdure_oplog.schema import SCHEMA
from tests.integration.bus.writer import connected
from tests.integration.oplog.cluster import execute, open_client
from tests.support.waiting import eventually

IN_A_TRANSACTION = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND state = 'idle in transaction'
"""


async def test_no_transaction_waits_while_a_broken_chain_is_looked_into(
    nats_server, postgres_server, monkeypatch
):
    """On a cluster that takes seconds for each, and PostgreSQL would hang up every time."""
    url, waiting = postgres_server.create_database(), []
    async with connected(nats_server) as (_, nats):
        await provision(nats, 1, 1)
    async with open_client(nats_server) as oplog, Database.open(SecretStr(url), SCHEMA) as database:
        await (await oplog.agent()).append_damaged(Wake())
        read = oplog.storage.logs.read

        async def watched(*args, **options):
            waiting.append(len(await execute(url, IN_A_TRANSACTION)))
            async for frame in read(*args, **options):
                yield frame

        monkeypatch.setattr(oplog.storage.logs, "read", watched)
        indexer = Indexer(database, oplog.storage, tracing=False)
        feeding = asyncio.create_task(indexer.keep())
        await eventually(lambda: waiting)
        feeding.cancel()
        await asyncio.wait([feeding])
    assert waiting[0] == 0
