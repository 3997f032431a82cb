import asyncio
import dataclasses

import psutil
import pytest
from pydantic import SecretStr, TypeAdapter, ValidationError

from perdure_bus.postgres import Database, DatabaseUrl, Schema
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from tests.support.waiting import eventually

FIRST = Schema("sample", 1, "CREATE TABLE notes (number int)")
SECOND = dataclasses.replace(FIRST, version=2)


@pytest.fixture
def url(postgres_server):
    return SecretStr(postgres_server.create_database())


async def add(database):
    await database.write(lambda connection: connection.execute("INSERT INTO notes VALUES (1)"))


async def count(database):
    return await database.read(lambda connection: connection.fetchval("SELECT count(*) FROM notes"))


async def test_replicas_that_start_at_once_create_one_database_and_schema(postgres_server):
    url = SecretStr(postgres_server.url("not%20yet%20%22there%22"))

    async def replica():
        async with Database.open(url, FIRST) as database:
            await add(database)

    await asyncio.gather(*(replica() for _ in range(4)))
    async with Database.open(url, FIRST) as database:
        assert await count(database) == 4


async def test_work_that_raises_leaves_nothing_behind(url):
    async def half_done(connection):
        await connection.execute("INSERT INTO notes VALUES (1)")
        raise KeyError

    async with Database.open(url, FIRST) as database:
        with pytest.raises(KeyError):
            await database.write(half_done)
        assert await count(database) == 0


async def test_clearing_one_schema_leaves_another_services_alone(url):
    other = dataclasses.replace(FIRST, name="other")
    async with Database.open(url, FIRST) as ours, Database.open(url, other) as theirs:
        await add(ours)
        await add(theirs)
        await ours.clear()
        assert (await count(ours), await count(theirs)) == (0, 1)


async def test_an_older_release_gives_way_to_a_newer_one_for_as_long_as_that_runs(url):
    async def is_empty():
        try:
            return await count(older) == 0
        except Refusal:
            return False

    async with Database.open(url, FIRST) as older:
        await add(older)
        async with Database.open(url, SECOND) as newer:
            assert await count(newer) == 0
            await add(newer)
            with pytest.raises(Refusal, match="newer release"):
                await count(older)
            assert await count(newer) == 1
        await eventually(is_empty)


async def test_a_frozen_connection_is_given_up_and_replaced(url, monkeypatch):
    async with Database.open(url, FIRST) as database:
        pid = await database.read(lambda connection: connection.fetchval("SELECT pg_backend_pid()"))
        backend = psutil.Process(pid)
        backend.suspend()
        try:
            with monkeypatch.context() as patch:
                patch.setattr(limits, "STATEMENT_SECONDS", 0)
                with pytest.raises(Refusal, match="does not answer"):
                    await count(database)
            assert await count(database) == 0
        finally:
            backend.resume()


async def test_a_wrong_password_is_a_clear_refusal_that_does_not_repeat_it(postgres_server):
    url = postgres_server.url().replace(postgres_server.password, "hunter2")
    async with Database.open(SecretStr(url), FIRST) as database:
        with pytest.raises(Refusal, match="password authentication failed") as raised:
            await count(database)
    assert raised.value.code is Code.UNAVAILABLE
    assert "hunter2" not in raised.value.detail


async def test_a_parameter_that_only_libpq_knows_is_named(url):
    given = SecretStr(f"{url.get_secret_value()}?channel_binding=require")
    async with Database.open(given, FIRST) as database:
        with pytest.raises(Refusal, match=r"channel_binding.*PERDURE_DATABASE_URL"):
            await count(database)


@pytest.mark.parametrize("password", ["ab/cd", "12/cd", "ab@cd", "ab#cd", "ab?cd", "a[bc]d"])
def test_a_password_that_would_be_taken_for_a_host_is_refused_and_not_repeated(password):
    with pytest.raises(ValidationError) as refused:
        TypeAdapter(DatabaseUrl).validate_python(f"postgresql://ada:{password}@db/index")
    assert "percent-encode" in refused.value.errors()[0]["msg"]


@pytest.mark.parametrize(
    "place", ["ada:a%2F:!$b@db-1.example:5432", "a:1,b:2", "[::1]:5432", "%2Frun%2Fpostgresql", ""]
)
def test_the_forms_of_url_that_asyncpg_reads_are_taken(place):
    url = f"postgresql://{place}/index?sslmode=require\n"
    assert TypeAdapter(DatabaseUrl).validate_python(url).get_secret_value() == url
