"""The SQL of a search. Whatever the user wrote reaches it as a parameter.

No index can rule out every miss. So a search stops when its time is up, and says how far it looked.
"""

import re
import time
from typing import Any, NamedTuple

import orjson

from perdure_bus.postgres import Connection
from perdure_contracts import limits
from perdure_contracts.record_api import Found, Query
from perdure_record.rows import column
from perdure_record.stretches import indexes_of_period, stretches_for
from perdure_record.words import fold

_EQUAL = ("kind", "source", "machine", "session", "tool", "verdict", "outcome", "call_id", "hold")
_PUNCTUATION = re.compile(r"[ -/:-@\[-`{-~]")

# Which index serves best depends on the values. Without one, it could not stop at a full page.
_PLANNING = """
    SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off;
    SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0
"""
_IN_ONE = """
    SELECT index, {text} AS matches FROM entries
    WHERE index BETWEEN {first} AND {last} AND {columns} AND ({text} OR {late})
    ORDER BY index {order} LIMIT $3
"""
_IN_SEVERAL = """
    SELECT entry.* FROM unnest($1::bigint[], $2::bigint[]) run (first, last), LATERAL ({}) entry
    ORDER BY index {order} LIMIT $3
"""
# Once the time is up, an entry that lacks the text is returned too. It marks how far the search is.
_LATE = """(
    index NOT BETWEEN $4 AND $5
    AND clock_timestamp() > (SELECT clock_timestamp() + make_interval(secs => $6))
)"""
# A body is read only if the page has room for it.
_BODIES = """
    SELECT index, body FROM (
        SELECT index, body, sum(length(body)) OVER (ORDER BY index {order}) - length(body) AS used
        FROM entries WHERE index = ANY($1::bigint[])
    ) found WHERE used < $2 ORDER BY index {order}
"""


class Page(NamedTuple):
    entries: list[Found]
    more: bool
    reached: int
    size: int
    """How many entries the index held."""


async def find(connection: Connection, query: Query, size: int) -> Page:
    deadline = time.monotonic() + limits.RECORD_SEARCH_MILLISECONDS / 1000
    low = 0 if query.after is None else query.after + 1
    high = size - 1 if query.before is None else min(size, query.before) - 1
    end = 0 if query.after is None else max(query.after, high)
    await connection.execute(_PLANNING)
    if query.since is not None or query.until is not None:
        period = await indexes_of_period(connection, query.since, query.until)
        low, high = max(low, period.start), min(high, period.stop - 1)
    if low > high:
        return Page([], more=False, reached=end, size=size)
    indexes, stopped = await _look(connection, query, low, high, deadline)
    bodies = _BODIES.format(order=_order(query))
    rows = await connection.fetch(bodies, indexes[: query.limit], limits.PAGE_BYTES)
    found = [Found(index=row["index"], event=orjson.loads(row["body"])) for row in rows]
    stopped = found[-1].index if len(indexes) > len(found) else stopped
    return Page(found, stopped is not None, end if stopped is None else stopped, size)


async def _look(
    connection: Connection, query: Query, low: int, high: int, deadline: float
) -> tuple[list[int], int | None]:
    """Up to one match more than a page holds, and the last entry looked at if the time ran out."""
    conditions, values = _conditions(query)
    parts = conditions | {"late": _LATE, "order": _order(query)}
    in_one = _IN_ONE.format(first="$1", last="$2", **parts)
    in_several = _IN_SEVERAL.format(_IN_ONE.format(first="first", last="last", **parts), **parts)
    indexes, is_back, stopped = list[int](), query.after is None, None
    owed = limits.RECORD_SEARCH_ENTRIES
    """Entries to look through whatever the time, so that a busy server still gets somewhere."""
    async for stretches in stretches_for(connection, query, low, high):
        if (seconds := deadline - time.monotonic()) <= 0 and owed <= 0:
            return indexes, stopped
        firsts, lasts = zip(*stretches, strict=True)
        place = (in_several, firsts, lasts) if firsts[1:] else (in_one, firsts[0], lasts[0])
        spared = (lasts[0] - owed + 1, high) if is_back else (low, firsts[0] + owed - 1)
        # Runs are small enough to be read to their ends.
        clock = (*((low, high) if firsts[1:] else spared), seconds)
        for row in await connection.fetch(*place, query.limit + 1 - len(indexes), *clock, *values):
            if not row["matches"]:
                return indexes, row["index"]
            indexes.append(row["index"])
        if len(indexes) > query.limit:
            break
        owed -= sum(lasts) - sum(firsts) + len(firsts)
        stopped = firsts[-1] if is_back else lasts[-1]
    return indexes, None


def _order(query: Query) -> str:
    return "DESC" if query.after is None else "ASC"


def _conditions(query: Query) -> tuple[dict[str, str], list[Any]]:
    """Those on the columns, that on the text, and their parameters, numbered from 7."""
    values: list[Any] = []

    def given(value: object) -> str:
        values.append(value)
        return f"${6 + len(values)}"

    wanted = {
        **{f"{name} = {{}}": column(getattr(query, name)) for name in _EQUAL},
        "session = {} AND machine IS NULL": column(query.agent),
        "at >= {}": query.since,
        "at < {}": query.until,
        "about IS NOT NULL AND about @> ARRAY[{}::bigint]": query.about,
    }
    columns = [each.format(given(value)) for each, value in wanted.items() if value is not None]
    holds = "true"
    if text := fold(query.text or ""):
        holds = f"(strpos(words, {given(text)}) > 0)"
    if re.match("[a-z0-9]", text):
        # CASE, or PostgreSQL may try the pattern first, which is ten times as slow.
        at_a_words_start = "(^|[^a-z0-9])" + _PUNCTUATION.sub(r"\\\g<0>", text)
        holds = f"CASE WHEN {holds} THEN words ~ {given(at_a_words_start)} ELSE false END"
    return {"columns": " AND ".join(columns) or "true", "text": holds}, values
