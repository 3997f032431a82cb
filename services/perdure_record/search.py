"""Searching the index, and following it."""

import re
import time
from typing import Any, NamedTuple

from pydantic_core import from_json

from perdure_bus.postgres import Connection, Database
from perdure_contracts import limits
from perdure_contracts.record_api import Found, FoundList, Query
from perdure_gate.redaction import Redactor
from perdure_record.bell import hear
from perdure_record.cleaning import Cleaner
from perdure_record.log import Log
from perdure_record.projection import Projection
from perdure_record.recorder import Recorder
from perdure_record.rows import column, fold, words_in

_LOOK_SECONDS = limits.RECORD_LOOK_SECONDS / 4
_SIZE = "SELECT size FROM position WHERE identity = $1"
_PERIOD = """
    SELECT coalesce(min(first), 0) AS first, coalesce(max(last), -1) AS last
    FROM runs WHERE latest >= $1 AND earliest < $2
"""

_ENTRIES = "SELECT index, body FROM entries WHERE {entries} ORDER BY index {order} LIMIT {limit}"
# OFFSET keeps the loop as it is written, so that it ends as soon as the page is full.
_IN_RUNS = """
    SELECT index, body
    FROM (SELECT first, last FROM runs WHERE {runs} ORDER BY first {order} OFFSET 0) run,
    LATERAL (
        SELECT index, body FROM entries WHERE index BETWEEN first AND last AND {entries} OFFSET 0
    ) entry
    ORDER BY first {order}, index {order} LIMIT {limit}
"""
# A body is read only if the page has room for it.
_WITHIN_PAGE = """
    SELECT index, CASE WHEN sum(length(body)) OVER (ORDER BY index {order}) - length(body) < {room}
        THEN body END AS body
    FROM ({found}) found ORDER BY index {order}
"""


class _Page(NamedTuple):
    entries: list[Found]
    more: bool
    size: int
    """How many entries the index held."""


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
                query = query.model_copy(update={"after": max(query.after, page.size - 1)})
            await hear(fed, limits.RECORD_LOOK_SECONDS if page else _LOOK_SECONDS)
        return FoundList(
            entries=page.entries,
            more=page.more,
            newest=page.size - 1,
            is_current=is_current and page.size >= needed,
        )

    async def _page(self, query: Query, needed: int) -> _Page | None:
        async def read(connection: Connection) -> _Page | None:
            # In the query's own snapshot, since the index may be dropped at any moment.
            size = await connection.fetchval(_SIZE, self._index.identity) or 0
            return None if size < needed else await find(connection, query, size)

        return await self._database.read(read)


async def find(connection: Connection, query: Query, size: int) -> _Page:
    low = 0 if query.after is None else query.after + 1
    high = size - 1 if query.before is None else min(size, query.before) - 1
    # Which index serves best depends on the values.
    await connection.execute("SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off")
    if query.since is not None or query.until is not None:
        until = limits.LAST_INSTANT if query.until is None else query.until
        (period,) = await connection.fetch(_PERIOD, query.since or 0, until)
        low, high = max(low, period["first"]), min(high, period["last"])
    if low > high:
        return _Page([], more=False, size=size)
    statement, values = _statement(query, low, high)
    rows = await connection.fetch(statement, *values)
    kept = [row for row in rows[: query.limit] if row["body"] is not None]
    found = [Found(index=row["index"], event=from_json(row["body"])) for row in kept]
    return _Page(found, more=len(rows) > len(kept), size=size)


def _statement(query: Query, low: int, high: int) -> tuple[str, list[Any]]:
    values: list[Any] = [low, high]

    def given(value: Any) -> str:
        values.append(value)
        return f"${len(values)}"

    entries, runs = ["index BETWEEN $1 AND $2"], ["last >= $1", "first <= $2"]
    equal = (
        "kind",
        "source",
        "machine",
        "session",
        "tool",
        "verdict",
        "outcome",
        "call_id",
        "hold",
    )
    for name in equal:
        if value := column(getattr(query, name)):
            entries.append(f"{name} = {given(value)}")
    for condition, wanted in (
        ("session = {} AND machine IS NULL", column(query.agent)),
        ("at >= {}", query.since),
        ("at < {}", query.until),
        ("about IS NOT NULL AND about @> ARRAY[{}::bigint]", query.about),
    ):
        if wanted is not None:
            entries.append(condition.format(given(wanted)))
    words = words_in(text := fold(query.text or ""))
    if text:
        entries.append(f"strpos(words, {given(text)}) > 0")
    if words:
        if text.startswith(words[0]):
            escaped = re.sub(r"[ -/:-@\[-`{-~]", r"\\\g<0>", text)
            entries.append(f"words ~ {given(f'(^|[^a-z0-9]){escaped}')}")
        runs.append(f"words @@ {given(' & '.join(words) + ':*')}::tsquery")
    order = "DESC" if query.after is None else "ASC"
    found = (_IN_RUNS if words else _ENTRIES).format(
        entries=" AND ".join(entries), runs=" AND ".join(runs), order=order, limit=query.limit + 1
    )
    return _WITHIN_PAGE.format(found=found, order=order, room=limits.PAGE_BYTES), values


def _as_recorded(query: Query, redactor: Redactor) -> Query:
    """A name that holds an e-mail address, say, is in the record with a placeholder for it."""
    names = {name: getattr(query, name) for name in ("machine", "session", "agent")}
    recorded = {name: redactor.text(text).value for name, text in names.items() if text}
    return query.model_copy(update=recorded)
