"""The SQL of a search. Whatever the user wrote reaches it as a parameter."""

import asyncio
import re
from typing import Any, NamedTuple

from pydantic_core import from_json

from perdure_bus.postgres import Connection
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import Found, Query
from perdure_record.rows import column, fold, words_in

_EQUAL = ("kind", "source", "machine", "session", "tool", "verdict", "outcome", "call_id", "hold")
_PUNCTUATION = re.compile(r"[ -/:-@\[-`{-~]")

_PERIOD = """
    SELECT coalesce(min(first), 0) AS first, coalesce(max(last), -1) AS last
    FROM runs WHERE latest >= $1 AND earliest < $2
"""
_RUNS = """
    SELECT first, last FROM runs WHERE last >= $1 AND first <= $2
    AND latest >= $5 AND earliest < $6 AND ($3::text IS NULL OR words @@ $3::text::tsquery)
    ORDER BY first {order} LIMIT $4
"""
_ENTRIES = """
    SELECT index FROM entries WHERE index BETWEEN $1 AND $2 AND {conditions}
    ORDER BY index {order} LIMIT $3
"""
# OFFSET keeps the planner from reading the entries that lie between the runs.
_IN_RUNS = """
    SELECT index FROM unnest($1::bigint[], $2::bigint[]) run (first, last), LATERAL (
        SELECT index FROM entries WHERE index BETWEEN first AND last AND {conditions} OFFSET 0
    ) entry
    ORDER BY index {order} LIMIT $3
"""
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
    size: int
    """How many entries the index held."""


async def find(connection: Connection, query: Query, size: int) -> Page:
    low = 0 if query.after is None else query.after + 1
    high = size - 1 if query.before is None else min(size, query.before) - 1
    order = "DESC" if query.after is None else "ASC"
    # Which index serves best depends on the values.
    await connection.execute("SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off")
    if query.since is not None or query.until is not None:
        period = await indexes_of_period(connection, query.since, query.until)
        low, high = max(low, period.start), min(high, period.stop - 1)
    if low > high:
        return Page([], more=False, size=size)
    search = _in_runs if _runs_help(query) else _in_entries
    try:
        # Of its many statements, none may take long enough for PostgreSQL to end it.
        async with asyncio.timeout(limits.STATEMENT_SECONDS):
            indexes = await search(connection, query, low, high, order)
    except TimeoutError:
        detail = f"The search took over {limits.STATEMENT_SECONDS} s. Narrow it, or try again."
        raise Refusal(Code.UNAVAILABLE, detail) from None
    bodies = _BODIES.format(order=order)
    rows = await connection.fetch(bodies, indexes[: query.limit], limits.PAGE_BYTES)
    found = [Found(index=row["index"], event=from_json(row["body"])) for row in rows]
    return Page(found, more=len(indexes) > len(found), size=size)


async def indexes_of_period(connection: Connection, since: int | None, until: int | None) -> range:
    """They include all its entries, and may include others."""
    until = limits.LAST_INSTANT if until is None else until
    (period,) = await connection.fetch(_PERIOD, since or 0, until)
    return range(period["first"], period["last"] + 1)


def _runs_help(query: Query) -> bool:
    """A quiet record has a run for every few entries, so a column's own index can do better."""
    if query.session or query.agent or query.call_id or query.hold or query.about is not None:
        return False
    # One late upload, or one wrong clock, puts all that came between among a period's indexes.
    is_wide = not (query.machine or query.tool or query.verdict or query.outcome)
    return bool(words_in(fold(query.text or ""))) or (is_wide and query.until is not None)


async def _in_entries(
    connection: Connection, query: Query, low: int, high: int, order: str
) -> list[int]:
    conditions, values = _conditions(query)
    statement = _ENTRIES.format(conditions=conditions, order=order)
    rows = await connection.fetch(statement, low, high, query.limit + 1, *values)
    return [row["index"] for row in rows]


async def _in_runs(
    connection: Connection, query: Query, low: int, high: int, order: str
) -> list[int]:
    """Among the period's runs that have every word, more at each step, until the page is full."""
    conditions, values = _conditions(query)
    statement = _IN_RUNS.format(conditions=conditions, order=order)
    words = " & ".join(words_in(fold(query.text or "")))
    period = query.since or -(2**63), limits.LAST_INSTANT if query.until is None else query.until
    indexes: list[int] = []
    step = 2
    while (wanted := query.limit + 1 - len(indexes)) and low <= high:
        runs = await connection.fetch(
            _RUNS.format(order=order), low, high, f"{words}:*" if words else None, step, *period
        )
        firsts, lasts = (
            [max(run["first"], low) for run in runs],
            [min(run["last"], high) for run in runs],
        )
        rows = await connection.fetch(statement, firsts, lasts, wanted, *values)
        indexes += [row["index"] for row in rows]
        if len(runs) < step:
            break
        low, high = (lasts[-1] + 1, high) if order == "ASC" else (low, firsts[-1] - 1)
        step = min(3 * step, limits.PAGE_ITEMS)
    return indexes


def _conditions(query: Query) -> tuple[str, list[Any]]:
    """Their parameters are numbered from 4."""
    text = fold(query.text or "")
    wanted: list[tuple[Any, ...]] = [
        *((f"{name} = {{}}", column(getattr(query, name))) for name in _EQUAL),
        ("session = {} AND machine IS NULL", column(query.agent)),
        ("at >= {}", query.since),
        ("at < {}", query.until),
        ("about IS NOT NULL AND about @> ARRAY[{}::bigint]", query.about),
    ]
    if (words := words_in(text)) and text.startswith(words[0]):
        # CASE, or PostgreSQL may try the pattern first, which is ten times as slow.
        at_a_words_start = "(^|[^a-z0-9])" + _PUNCTUATION.sub(r"\\\g<0>", text)
        wanted.append(
            ("CASE WHEN strpos(words, {}) > 0 THEN words ~ {} END", text, at_a_words_start)
        )
    elif text:
        wanted.append(("strpos(words, {}) > 0", text))
    conditions, values = ["true"], list[Any]()
    for condition, *given in wanted:
        if given[0] is not None:
            conditions.append(
                condition.format(*(f"${4 + len(values) + n}" for n in range(len(given))))
            )
            values += given
    return " AND ".join(conditions), values
