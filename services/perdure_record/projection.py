"""Keeping the index level with the record.

Its position is stored in the transaction that stores its rows, so a kill loses and repeats nothing
and any number of replicas can feed it.
"""

import logging

from prometheus_client import Gauge

from perdure_bus.bell import Bell, hear
from perdure_bus.faults import Fault
from perdure_bus.messages import from_leader
from perdure_bus.postgres import Connection, Database
from perdure_bus.record import StoredBatch
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.record_api import SUBJECTS
from perdure_contracts.streams import IDENTITY, RECORD
from perdure_record.batches import gone
from perdure_record.log import Log
from perdure_record.rows import RUN_CHARS, RUN_ENTRIES, Row, Text, row_of, runs_of

log = logging.getLogger(__name__)

_LAG = Gauge("perdure_record_index_lag", "Entries of the record that the index has yet to take.")
_QUIET_SECONDS = 30
_MESSAGES_AT_ONCE = 200

_BEGIN = "INSERT INTO position VALUES (true, $1, 0, 0, 0, 0) ON CONFLICT DO NOTHING"
_LOCK = "SELECT true FROM position WHERE (identity, sequence) = ($1, $2) FOR UPDATE SKIP LOCKED"
_ADVANCE = "UPDATE position SET sequence = $1, size = $2, loose = $3, loose_chars = $4"
_LOOSE = "SELECT index, at, words FROM entries WHERE index >= $1 ORDER BY index"
_ADD_RUN = "INSERT INTO runs VALUES ($1, $2, $3, $4, array_to_tsvector(string_to_array($5, ',')))"


class Projection:
    def __init__(self, database: Database, storage: Storage, record: Log) -> None:
        self.identity = ""
        """The stream's. An index of any other is built again."""
        self.fed = Bell()
        self._database = database
        self._storage = storage
        self._log = record
        self._size = 0

    def hurry(self) -> None:
        """A search has found the index behind, or gone."""
        self._log.grown.ring()

    async def keep(self) -> None:
        fault = Fault("The record's index is not being fed.")
        while True:
            grown, is_busy = self._log.grown.next, False
            with fault.caught():
                is_busy = await self._feed()
            lag = max(0, self._log.tip.head.size - self._size) if self._log.tip else 0
            _LAG.set(lag)
            if not is_busy:
                await hear(grown, limits.RECORD_LOOK_SECONDS if lag else _QUIET_SECONDS)

    async def _feed(self) -> bool:
        """Return whether to go on at once."""
        if (tip := self._log.tip) is None:
            return False
        if not self.identity:
            info = from_leader(await self._storage.jetstream.stream_info(RECORD))
            self.identity = (info.config.metadata or {})[IDENTITY]
        stored = await self._database.read(lambda c: c.fetchrow("SELECT * FROM position"))
        if stored is None:
            await self._database.write(lambda c: c.execute(_BEGIN, self.identity))
            return True
        if stored["identity"] != self.identity:
            log.warning("The index was built from another record than this, so it is built again")
            await self._database.clear()
            return True
        after, self._size = stored["sequence"], stored["size"]
        if after >= tip.sequence:
            return False
        rows, last = await self._rows_after(after, tip.sequence)

        async def write(connection: Connection) -> bool:
            if not await connection.fetchval(_LOCK, self.identity, after):
                return False
            loose, size = stored["loose"], last.head.size
            chars = stored["loose_chars"] + sum(len(row.words) for row in rows)
            if size - loose >= RUN_ENTRIES or chars >= RUN_CHARS:
                await _add_runs(connection, loose, rows)
                loose, chars = size, 0
            await connection.copy_records_to_table("entries", records=rows)
            await connection.execute(_ADVANCE, last.sequence, size, loose, chars)
            return True

        if not await self._database.write(write):
            return False
        self._size = last.head.size
        self.fed.ring()
        return last.sequence < tip.sequence

    async def _rows_after(self, after: int, newest: int) -> tuple[list[Row], StoredBatch]:
        if newest == after + 1:
            batches = [await self._log.batches.at(newest)]
        else:
            stored = await self._storage.messages.batch(RECORD, SUBJECTS, after, _MESSAGES_AT_ONCE)
            batches = [StoredBatch(message) for message in stored]
        if [batch.sequence - after for batch in batches] != [*range(1, len(batches) + 1)]:
            raise gone(after + 1)
        rows = [
            row_of(index, line)
            for batch in batches
            for index, line in enumerate(batch.lines, batch.head.first)
        ]
        return rows, batches[-1]


async def _add_runs(connection: Connection, loose: int, rows: list[Row]) -> None:
    earlier = await connection.fetch(_LOOSE, loose) if loose < rows[0].number else []
    texts: list[Text] = [(row["index"], row["at"], row["words"]) for row in earlier]
    texts += [(row.number, row.at, row.words) for row in rows]
    await connection.executemany(_ADD_RUN, runs_of(texts))
