"""The index gives the same answers whatever happens to it."""

import asyncio
import contextlib
import shutil
from functools import partial

import asyncpg
import pytest

from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.entries import Log, Park, Wake
from perdure_contracts.oplog_api import CHECK_CHAIN, HISTORY, LIST_AGENTS, SEARCH, SHOW_AGENT
from perdure_contracts.problems import Code
from perdure_oplog.provision import provision
from tests.integration.bus.processes import get, launch
from tests.integration.bus.writer import connected
from tests.integration.oplog.cluster import environment, execute, metric, open_client
from tests.support.servers import run_postgres
from tests.support.services import run_service
from tests.support.waiting import SECONDS, eventually

patiently = Patience(SECONDS)


@pytest.fixture
def url(postgres_server):
    return postgres_server.create_database()


@pytest.fixture
def service(nats_server, url):
    with run_service("oplog", environment(nats_server, url)) as service:
        yield service


@pytest.fixture
async def oplog(nats_server, service):
    async with open_client(nats_server) as client:
        yield client


async def populate(oplog):
    writers = [await oplog.agent(f"agent {number}") for number in range(8)]
    for writer in writers:
        await writer.run("first")
        await writer.run("second", tool="saw", outcome="denied")
    await writers[0].append(Park(reason="It keeps crashing."))
    await writers[1].append_damaged(Wake())
    await oplog.halt(writers[2], "diverged")
    return writers


async def answers(oplog, writers):
    return [
        await oplog.pages(LIST_AGENTS, limit=3),
        await oplog.pages(SEARCH, limit=40),
        await oplog.pages(SEARCH, tool="saw", outcome="denied"),
        [await oplog.show(writer) for writer in writers],
    ]


async def test_an_index_that_is_lost_while_the_service_runs_is_rebuilt(postgres_server, url, oplog):
    writers = await populate(oplog)
    before = await answers(oplog, writers)
    assert {detail.status for detail in before[-1]} == {"parked", "corrupt", "diverged", "idle"}
    for database, statement in [
        (url, "DROP SCHEMA oplog CASCADE"),
        (url, "DROP TABLE oplog.entries"),
        (url, "WITH _ AS (DELETE FROM oplog.entries) UPDATE oplog.schema_version SET version = 0"),
        (url, "WITH _ AS (DELETE FROM oplog.agents) UPDATE oplog.schema_version SET version = 99"),
        (postgres_server.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)"),
    ]:
        await execute(database, statement)
        assert await patiently(answers, oplog, writers) == before, statement


async def test_index_and_archive_are_exact_with_two_replicas_through_kills_and_drops(
    nats_server, url, service, oplog
):
    eager = environment(nats_server, url, archive_seconds=0.01, archive_entries=1)
    service.env |= eager  # From its first kill on.
    writers = [await oplog.agent(str(number)) for number in range(4)]
    stop = asyncio.Event()

    async def work(writer):
        count = 0
        while not stop.is_set():
            await writer.live(1)
            count += 1
            # A request that a killed replica took is never answered.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(2):
                    assert (await patiently(oplog.show, writer)).invocations == count

    async def some_progress():
        goal = writers[0].head.length + 25
        await eventually(lambda: writers[0].head.length >= goal)

    async def is_trimmed(writer):
        return await writer.in_stream() == writer.sequences[-4:]

    with run_service("oplog", eager) as second:
        async with asyncio.TaskGroup() as tasks:
            for writer in writers:
                tasks.create_task(work(writer))
            for victim in (service, second):
                await some_progress()
                await asyncio.to_thread(victim.kill)
                await asyncio.to_thread(victim.start)
                await some_progress()
                await execute(url, "DROP SCHEMA oplog CASCADE")
            await some_progress()
            stop.set()
        for writer in writers:
            detail = await patiently(oplog.show, writer)
            assert (detail.status, detail.entries) == ("idle", writer.head.length)
            assert detail.invocations == writer.head.length // 6
            assert await oplog.search(agent=writer.id, limit=1000) == writer.entries[::-1]
            await eventually(partial(is_trimmed, writer))
            assert await writer.read() == writer.entries


async def test_a_backlog_of_many_batches_is_indexed_unasked_and_only_once(url, service, oplog):
    service.stop()
    writer = oplog.writer()
    for number in range(2100):
        await writer.append(Log(text=str(number)))
    service.start()
    await eventually(lambda: metric(service, "frames_indexed_total") == 2100)
    assert metric(service, "index_lag") == 0
    service.kill()
    service.start()
    assert (await oplog.show(writer)).entries == 2100
    assert metric(service, "frames_indexed_total") == 0
    sessions = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
    assert len(await execute(url, sessions)) <= limits.DATABASE_CONNECTIONS + 1


async def test_the_service_is_ready_while_it_builds_its_index(url, service, oplog):
    service.stop()
    writer = await oplog.agent()
    holder = await asyncpg.connect(url)
    try:
        # The indexer can read how far it has come, and cannot write its first batch.
        await holder.execute("BEGIN; LOCK TABLE oplog.entries IN SHARE MODE")
        await asyncio.to_thread(service.start)  # It returns once /readyz says so.
        assert metric(service, "frames_indexed_total") == 0
        assert await oplog.history(writer) == writer.entries
    finally:
        await holder.close()
    assert (await patiently(oplog.show, writer)).entries == len(writer.entries)


async def test_a_removed_last_frame_does_not_keep_queries_waiting(service, oplog):
    service.stop()
    writer = await oplog.agent()
    await writer.append(Wake())
    await writer.remove_frame(1)
    service.start()
    assert (await oplog.show(writer)).entries == 2


async def test_an_index_of_other_streams_is_not_served(nats_server, service, oplog):
    await oplog.show(await oplog.agent("old"))
    service.stop()
    nats_server.kill()
    shutil.rmtree(nats_server.folder / "jetstream")
    nats_server.start()
    async with connected(nats_server) as (_, nats):
        await provision(nats, 2, 1)
    new = [(await oplog.agent(f"new {number}")).id for number in range(10)]
    service.start()
    assert await patiently(oplog.agents) == new


async def test_the_index_is_fed_again_after_nats_was_killed(nats_server, oplog):
    writer = await oplog.agent()
    await asyncio.to_thread(nats_server.kill)
    await asyncio.to_thread(nats_server.start)
    await writer.run("k")
    assert (await patiently(oplog.show, writer)).invocations == 1


async def test_histories_are_served_without_postgresql_and_queries_recover(nats_server):
    async def expect_outage(service, oplog, writer):
        await writer.run("while it is down")
        assert (await patiently(oplog.ask, HISTORY, agent=writer.id)).entries == writer.entries
        assert (await patiently(oplog.ask, CHECK_CHAIN, agent=writer.id)).ok
        await eventually(lambda: "PostgreSQL" in get(service, "/readyz")[1])
        for endpoint in (LIST_AGENTS, SHOW_AGENT, SEARCH):
            refusal = await oplog.refusal(endpoint, agent=writer.id)
            assert refusal.code is Code.UNAVAILABLE
            assert "PostgreSQL" in refusal.detail
        await eventually(lambda: metric(service, "index_lag") >= 2)

    with run_postgres() as postgres:
        url = postgres.create_database()
        postgres.stop()
        with launch(environment(nats_server, url)) as service:
            async with open_client(nats_server) as oplog:
                writer = await oplog.agent()
                for outages in (1, 2):
                    await expect_outage(service, oplog, writer)
                    await asyncio.to_thread(postgres.start)
                    await eventually(lambda: get(service, "/readyz")[0] == 200)
                    assert (await patiently(oplog.show, writer)).invocations == outages
                    await asyncio.to_thread(postgres.kill)
            service.terminate()
            status, log = service.finish()
    assert status == 0
    assert "Traceback" not in log
    assert postgres.password not in log


async def test_a_rebuilt_index_gives_the_same_answers_from_archive_and_streams(
    nats_server, url, service, oplog
):
    plain, reborn, deleted, long = [await oplog.agent(name) for name in "abcd"]
    for writer in (plain, reborn, deleted):
        await writer.live(4, tool="saw", outcome="denied")
    for writer in (reborn, deleted):
        await writer.delete()
    await (await reborn.create()).live(3)
    # More than one batch takes from an archive.
    for _ in range(12):
        await long.append(*[Wake()] * 1000)
    await long.live(2)

    async def ask():
        return [
            await oplog.pages(LIST_AGENTS),
            [await oplog.search(agent=each.id) for each in (plain, reborn, deleted)],
            await oplog.search(kind="snapshot"),
            await oplog.search(tool="saw"),
            [await oplog.show(each) for each in (plain, reborn, long)],
        ]

    before = await patiently(ask)
    for writer in (plain, reborn, deleted, long):
        await writer.tidy()
        assert len(await writer.in_stream()) <= 4
    await execute(url, "DROP SCHEMA oplog CASCADE")
    assert await patiently(ask) == before
    indexed = await execute(url, f"SELECT 1 FROM oplog.entries WHERE agent = '{long.id}'")
    assert len(indexed) == long.head.length
    for store in ("blobs", "segments"):
        await eventually(lambda s=store: metric(service, f'sweeps_total{{store="{s}"}}'))


async def test_an_index_that_lags_misses_nothing_that_is_trimmed_or_purged(service, oplog):
    trimmed, reborn = await oplog.agent("a"), await oplog.agent("b")
    await oplog.show(reborn)
    service.stop()
    await trimmed.live(4)
    first = await (await reborn.live(2)).delete() + 1
    await (await reborn.create()).live(3)
    for writer in (trimmed, reborn):
        await writer.tidy()
    service.start()
    assert await oplog.search(agent=trimmed.id) == trimmed.entries[::-1]
    assert await oplog.search(agent=reborn.id) == reborn.entries[first:][::-1]
