"""Sending spans to a collector.

The indexer only notes, in the table `spans`, which invocations and calls have ended. That table is
the queue, so a collector that is down or slow holds up nothing and takes no memory.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Self

import httpx
from asyncpg import Record
from prometheus_client import Counter

from perdure._http import HttpClient
from perdure_bus.otlp import Answer, Destination
from perdure_bus.postgres import Connection, Database
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_gate.redaction import Redactor
from perdure_oplog.batch import entry_in
from perdure_oplog.spans import EVENTS, Stretch, encode_spans

_EXPORTED = Counter("perdure_oplog_spans_exported", "Spans that the collector has accepted.")
_DROPPED = Counter("perdure_oplog_spans_dropped", "Spans that were refused, or waited too long.")


_DROP_OLDEST = f"""
    WITH dropped AS (
        DELETE FROM spans WHERE id <= (SELECT max(id) FROM spans) - {limits.WAITING_SPANS}
        RETURNING 1
    ) SELECT count(*) FROM dropped
"""
# A lease, not a lock, so that no transaction stays open while the collector takes its time.
_LEASE = f"""
    UPDATE spans SET leased_until = now() + interval '{2 * limits.REQUEST_SECONDS} s'
    WHERE id = any(array(
        SELECT id FROM spans WHERE leased_until < now()
        ORDER BY id LIMIT {limits.SPANS_AT_ONCE} FOR UPDATE SKIP LOCKED
    )) RETURNING id
"""
_RELEASE = "UPDATE spans SET leased_until = DEFAULT WHERE id = any($1)"
_REMOVE = "DELETE FROM spans WHERE id = any($1)"
# Look-ups, not joins: while statistics lag behind a busy log, a join reads all of it for each span.
_AT = "SELECT {} FROM entries WHERE agent = s.agent AND index = {}"
_INVOCATION = _AT.format("CASE kind WHEN 'start' THEN running ELSE index END", "opened")
_STRETCHES = f"""
    SELECT
        agent,
        ({_AT.format("body", f"({_INVOCATION})")}),
        ({_AT.format("body", "opened")}),
        ({_AT.format("body", "closed")}),
        array(
            SELECT body FROM entries
            WHERE agent = s.agent AND index > opened AND index < closed AND kind IN {tuple(EVENTS)}
                AND coalesce(start, opened) = opened
            ORDER BY index LIMIT {limits.SPAN_EVENTS}
        )
    FROM spans s WHERE id = any($1) ORDER BY id
"""


class Exporter:
    def __init__(
        self,
        database: Database,
        client: httpx.AsyncClient,
        destination: Destination,
        redactor: Redactor,
    ) -> None:
        self._database = database
        self._client = client
        self._destination = destination
        self._redactor = redactor
        self._pause = 0.0

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, database: Database, destination: Destination, redactor: Redactor
    ) -> AsyncIterator[Self]:
        # Or it would log a line, with the URL, for each request.
        logging.getLogger("httpx").setLevel(logging.WARNING)
        async with HttpClient(timeout=None) as client:
            yield cls(database, client, destination, redactor)

    async def export(self) -> None:
        """Send all that is waiting. Raises a `Refusal` if the collector does not take it."""
        pause, self._pause = self._pause, 0
        await asyncio.sleep(pause)
        while ids := await self._database.write(_lease):
            await self._export(ids)
            if len(ids) < limits.SPANS_AT_ONCE:
                break

    async def _export(self, ids: Sequence[int]) -> None:
        found = await self._database.read(lambda connection: connection.fetch(_STRETCHES, ids))
        # A call outside any invocation has no trace, and a deleted agent's entries may have gone.
        rows = [row for row in found if None not in row.values()]
        body = encode_spans(map(_stretch, rows), self._redactor)
        answer = await self._destination.post(self._client, body) if rows else Answer(200)
        settle = _RELEASE if answer.is_worth_retrying else _REMOVE
        await self._database.write(lambda connection: connection.execute(settle, ids))
        if answer.is_accepted:
            _EXPORTED.inc(len(rows))
            return
        if answer.is_worth_retrying:
            self._pause = answer.retry_after
        else:
            _DROPPED.inc(len(rows))
        raise Refusal(
            Code.UNAVAILABLE,
            f"{self._destination.complaint(answer)} Check that it takes OTLP over "
            "HTTP, and check PERDURE_OTLP_URL and OTEL_EXPORTER_OTLP_HEADERS.",
        )


async def _lease(connection: Connection) -> list[int]:
    _DROPPED.inc(await connection.fetchval(_DROP_OLDEST))
    return [row["id"] for row in await connection.fetch(_LEASE)]


def _stretch(row: Record) -> Stretch:
    agent, *bodies, events = row
    invocation, first, last = map(entry_in, bodies)
    return Stretch(agent, invocation, first, last, [*map(entry_in, events)])
