"""A service's own schema in PostgreSQL, and its few connections.

A schema holds only projections of the streams. So it is never migrated: one that is missing,
incomplete or of another version is created anew, empty, and its service fills it again.
"""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self, TypeVar
from urllib.parse import unquote, urlsplit

import asyncpg
import tenacity
from asyncpg.pool import PoolConnectionProxy
from pydantic import AfterValidator, SecretStr

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

log = logging.getLogger(__name__)

T = TypeVar("T")

if TYPE_CHECKING:
    Connection = asyncpg.Connection[asyncpg.Record] | PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.Connection


@dataclass(frozen=True)
class Schema:
    name: str
    version: int
    definition: str
    """SQL that creates the tables. Here and in queries, their names need no schema before them."""


class _Outdated(Exception):
    """The stored schema is not the one that this process needs."""


_MENDABLE = (
    _Outdated,
    asyncpg.InvalidCatalogNameError,
    asyncpg.UndefinedTableError,
    asyncpg.InvalidCachedStatementError,
    asyncpg.LockNotAvailableError,
    asyncpg.TransactionRollbackError,
    asyncpg.PostgresConnectionError,
    asyncpg.AdminShutdownError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,  # After the server has hung up on an idle connection.
)
"""What a dropped database, a dropped schema or a lost connection looks like to a transaction."""

_UNUSABLE = (
    *_MENDABLE,
    OSError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.UndefinedObjectError,  # A parameter of the URL that only libpq knows.
)

_TABLES = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"
_HOST = r"(\[[\w:.%]+\]|[\w.%-]*)(:\d{1,5})?"
_URL = re.compile(rf"postgres(ql)?://([^@/?#\[\]]*@)?{_HOST}(,{_HOST})*/[^@?#]+(\?.*)?")


def _checked_url(url: SecretStr) -> SecretStr:
    """asyncpg would take part of a password for a host or a port, and quote it in its error."""
    if not _URL.fullmatch(url.get_secret_value().rstrip("\r\n")):
        raise ValueError(
            "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "and percent-encode any of @ / ? # [ ] in the user or the password"
        )
    return url


DatabaseUrl = Annotated[SecretStr, AfterValidator(_checked_url)]


class Database:
    def __init__(self, url: str, schema: Schema) -> None:
        self._url = url
        self._schema = schema
        self._setting_up = asyncio.Lock()
        self._pool = asyncpg.create_pool(
            url,
            min_size=0,
            max_size=limits.DATABASE_CONNECTIONS,
            max_inactive_connection_lifetime=60,
            timeout=limits.DATABASE_CONNECT_SECONDS,
            reset=_leave_as_is,
            server_settings={
                "application_name": _application(schema.name, schema.version),
                "search_path": schema.name,
                "statement_timeout": f"{limits.STATEMENT_SECONDS}s",
                # A frozen replica must not keep its locks.
                "idle_in_transaction_session_timeout": f"{limits.REQUEST_SECONDS}s",
                # Shorter than deadlock_timeout, so that we give way to whoever drops the schema.
                "lock_timeout": "250ms",
                # What a crash of PostgreSQL loses is projected again.
                "synchronous_commit": "off",
            },
        )

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, url: SecretStr, schema: Schema) -> AsyncIterator[Self]:
        """This connects to nothing yet, so a service can start while PostgreSQL is down."""
        database = cls(url.get_secret_value(), schema)
        await database._pool
        try:
            yield database
        finally:
            database._pool.terminate()

    async def read(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Run `work` on one snapshot. See `write`."""
        return await self._run(work, readonly=True)

    async def write(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Run `work` in a transaction, and again if the schema had to be set up first.

        Raises a `Refusal` if PostgreSQL cannot be used now.
        """
        return await self._run(work, readonly=False)

    async def clear(self) -> None:
        """Have the schema created anew, for every replica."""
        await self.write(lambda connection: connection.execute("DELETE FROM schema_version"))

    async def _run(self, work: Callable[[Connection], Awaitable[T]], *, readonly: bool) -> T:
        async def checked(connection: Connection) -> T:
            version = await connection.fetchval("SELECT version FROM schema_version")
            if version != self._schema.version:
                raise _Outdated("the schema is being replaced")
            return await work(connection)

        try:
            async for attempt in tenacity.AsyncRetrying(
                retry=tenacity.retry_if_exception_type(_MENDABLE),
                stop=tenacity.stop_after_attempt(4),
                reraise=True,
            ):
                with attempt:
                    if attempt.retry_state.attempt_number > 1:
                        await self._set_up()
                    outcome = await self._transact(checked, readonly=readonly)
        except asyncpg.QueryCanceledError as error:
            detail = f"The query took over {limits.STATEMENT_SECONDS} s. Narrow it, or try again."
            raise Refusal(Code.UNAVAILABLE, detail) from error
        except _UNUSABLE as error:
            cause = str(error).partition("\n")[0] or "it does not answer"
            detail = (
                f"PostgreSQL cannot be used: {cause}. Check it with `perdure status`, and check "
                "PERDURE_DATABASE_URL. Agents keep running meanwhile, and nothing is lost."
            )
            raise Refusal(Code.UNAVAILABLE, detail) from error
        return outcome

    async def _transact(self, work: Callable[[Connection], Awaitable[T]], *, readonly: bool) -> T:
        # Someone is waiting for a read, and should hear from us before giving up.
        seconds = limits.STATEMENT_SECONDS + 1 if readonly else limits.UNAVAILABLE_SECONDS
        async with asyncio.timeout(seconds), self._pool.acquire() as connection:
            try:
                transaction = connection.transaction(
                    isolation="repeatable_read" if readonly else "read_committed", readonly=readonly
                )
                await transaction.start()
                outcome = await work(connection)
                await transaction.commit()
            except BaseException:
                # A rollback would wait for a server that may be frozen. Hanging up does the same.
                with contextlib.suppress(asyncpg.InterfaceError):
                    connection.terminate()
                raise
        return outcome

    async def _set_up(self) -> None:
        async with self._setting_up:
            try:
                await self._transact(self._ensure_schema, readonly=False)
            except asyncpg.InvalidCatalogNameError:
                await self._create_database()
                await self._transact(self._ensure_schema, readonly=False)

    async def _create_database(self) -> None:
        name = unquote(urlsplit(self._url).path[1:]).replace('"', '""')
        connection = await asyncpg.connect(
            self._url,
            database="postgres",
            timeout=limits.DATABASE_CONNECT_SECONDS,
            command_timeout=limits.UNAVAILABLE_SECONDS,
        )
        try:
            # Either error means that another replica or service was first.
            with contextlib.suppress(asyncpg.DuplicateDatabaseError, asyncpg.UniqueViolationError):
                await connection.execute(
                    f"CREATE DATABASE \"{name}\" TEMPLATE template0 ENCODING 'UTF8'"
                )
        finally:
            connection.terminate()

    async def _ensure_schema(self, connection: Connection) -> None:
        name, version = self._schema.name, self._schema.version
        await connection.execute("SET LOCAL lock_timeout = 0")
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext($1))", f"perdure {name}")
        stored = await _stored_version(connection)
        if stored == version:
            return
        # Otherwise two releases would drop each other's work all through a rolling upgrade.
        if stored and stored > version and await _is_connected(connection, name, stored):
            detail = (
                f"A newer release now keeps the {name} schema. Upgrade this replica, or stop it."
            )
            raise Refusal(Code.UNAVAILABLE, detail)
        log.info("Creating version %d of the %s schema", version, name)
        await connection.execute(f"""
            DROP SCHEMA IF EXISTS {name} CASCADE;
            CREATE SCHEMA {name};
            {self._schema.definition};
            CREATE TABLE schema_version AS SELECT {version} AS version, array({_TABLES}) AS tables
        """)


async def _stored_version(connection: Connection) -> int | None:
    """The schema's version, if it still has all the tables that it was created with."""
    if not await connection.fetchval("SELECT to_regclass('schema_version') IS NOT NULL"):
        return None
    query = f"SELECT version FROM schema_version WHERE tables <@ array({_TABLES})"
    version: int | None = await connection.fetchval(query)
    return version


async def _is_connected(connection: Connection, name: str, version: int) -> bool:
    query = """
        SELECT true FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = $1
    """
    return bool(await connection.fetchval(query, _application(name, version)))


def _application(name: str, version: int) -> str:
    return f"perdure {name} {version}"


async def _leave_as_is(_: object) -> None:
    """Nothing here outlives its transaction, so the pool's reset would be a wasted round trip."""
