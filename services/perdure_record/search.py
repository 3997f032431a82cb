"""Searching the index, and following it."""

import time

from perdure_bus.bell import hear
from perdure_bus.postgres import Connection, Database
from perdure_contracts import limits
from perdure_contracts.record_api import FoundList, Query
from perdure_gate.redaction import Redactor
from perdure_record.cleaning import Cleaner
from perdure_record.log import Log
from perdure_record.projection import Projection
from perdure_record.queries import Page, find
from perdure_record.recorder import Recorder

_LOOK_SECONDS = limits.RECORD_LOOK_SECONDS / 4
_SIZE = "SELECT size FROM position WHERE identity = $1"


class Search:
    def __init__(
        self, database: Database, log: Log, recorder: Recorder, index: Projection, cleaner: Cleaner
    ) -> None:
        self._database = database
        self._log = log
        self._recorder = recorder
        self._index = index
        self._cleaner = cleaner

    async def search(self, query: Query) -> FoundList:
        began = time.monotonic()
        if query.machine or query.session or query.agent:
            query = _as_recorded(query, await self._cleaner.redactor())
        # Whoever pages back, or follows, has no use for waiting until the record is level.
        waits = query.before is None and not query.wait
        deadline = began + limits.INDEX_WAIT_SECONDS
        is_current = not waits or await self._recorder.level(deadline)
        tip = await self._log.refresh()
        needed = min(tip.head.size if tip else 0, 2**53 if query.before is None else query.before)
        while True:
            fed = self._index.fed.next
            is_patient = not query.wait and time.monotonic() < deadline
            page = await self._page(query, needed if is_patient else 0)
            if page is None or page.size < needed:
                self._index.hurry()
            if page and (page.entries or time.monotonic() >= began + query.wait):
                break
            if page and query.after is not None:
                query = query.model_copy(update={"after": page.reached})
                if page.more:
                    continue
            self._recorder.pace.stir()
            await hear(fed, limits.RECORD_LOOK_SECONDS if page else _LOOK_SECONDS)
        return FoundList(
            entries=page.entries,
            more=page.more,
            reached=page.reached,
            newest=page.size - 1,
            is_current=is_current and page.size >= needed,
        )

    async def _page(self, query: Query, needed: int) -> Page | None:
        async def read(connection: Connection) -> Page | None:
            # In the query's own snapshot, since the index may be dropped at any moment.
            size = await indexed(connection, self._index)
            return None if size < needed else await find(connection, query, size)

        return await self._database.read(read)


async def indexed(connection: Connection, index: Projection) -> int:
    """How many entries the index holds."""
    return await connection.fetchval(_SIZE, index.identity) or 0


def _as_recorded(query: Query, redactor: Redactor) -> Query:
    """A name that holds an e-mail address, say, is in the record with a placeholder for it."""
    names = {name: getattr(query, name) for name in ("machine", "session", "agent")}
    recorded = {name: redactor.text(text).value for name, text in names.items() if text}
    return query.model_copy(update=recorded)
