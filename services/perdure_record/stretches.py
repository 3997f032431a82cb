"""Which stretches of the index a search must read, in its order. A stretch is two indexes."""

from collections.abc import AsyncIterator

from perdure_bus.postgres import Connection
from perdure_contracts import limits
from perdure_contracts.record_api import Query
from perdure_record.words import fold, prefixes_for

Stretch = tuple[int, int]

_WINDOW = 25_000
"""So many entries are quickly read, even if no column's index rules any out."""
_RUNS_AT_ONCE = 2000
_SAMPLED_RUNS = 4

_PERIOD = """
    SELECT coalesce(min(first), 0) AS first, coalesce(max(last), -1) AS last FROM (
        SELECT first, last FROM runs WHERE latest >= $1 AND earliest < $2
        UNION ALL
        SELECT index, index FROM entries
        WHERE index BETWEEN (SELECT loose FROM position) AND (SELECT size FROM position)
        AND at >= $1 AND at < $2
    ) stretches
"""
_SAMPLE = """
    SELECT count(*) FROM (SELECT words FROM runs WHERE first <= $1 ORDER BY first DESC LIMIT $2) run
    WHERE words @@ $3::text::tsquery
"""
# Apart, or PostgreSQL may go through the runs in order and unpack the words of each.
_RUNS = """
    WITH found AS MATERIALIZED (
        SELECT first, last, earliest, latest FROM runs
        WHERE $6::text IS NULL OR words @@ $6::text::tsquery
    )
    SELECT greatest(first, $1), least(last, $2) FROM (
        SELECT first, last FROM found WHERE latest >= $4 AND earliest < $5
        UNION ALL SELECT loose, size - 1 FROM position WHERE loose < size
    ) stretches WHERE last >= $1 AND first <= $2
    ORDER BY first {order} LIMIT $3
"""


async def indexes_of_period(connection: Connection, since: int | None, until: int | None) -> range:
    """They include all its entries, and may include others."""
    until = limits.LAST_INSTANT if until is None else until
    (period,) = await connection.fetch(_PERIOD, since or 0, until)
    return range(period["first"], period["last"] + 1)


async def stretches_for(
    connection: Connection, query: Query, low: int, high: int
) -> AsyncIterator[list[Stretch]]:
    """A few at first, since they may fill the page, and then more at a time."""
    is_back = query.after is None
    # For these, a column's own index rules out more than the runs would.
    is_narrow = query.session or query.agent or query.hold or query.about is not None
    terms = None if is_narrow else await _rare_terms(connection, query, high)
    # One late upload, or one wrong clock, puts all that came between among a period's indexes.
    if not terms and (is_narrow or query.until is None):
        for done in range(0, high - low + 1, _WINDOW):
            first = high - done - _WINDOW + 1 if is_back else low + done
            yield [(max(first, low), min(first + _WINDOW - 1, high))]
        return
    statement, step = _RUNS.format(order="DESC" if is_back else "ASC"), 2
    period = query.since or -(2**63), limits.LAST_INSTANT if query.until is None else query.until
    while low <= high:
        rows = await connection.fetch(statement, low, high, _RUNS_AT_ONCE, *period, terms)
        runs = [(row[0], row[1]) for row in rows]
        while runs:
            yield runs[:step]
            runs, step = runs[step:], min(3 * step, 64)
        if len(rows) < _RUNS_AT_ONCE:
            return
        low, high = (low, rows[-1][0] - 1) if is_back else (rows[-1][1] + 1, high)


async def _rare_terms(connection: Connection, query: Query, high: int) -> str | None:
    """An unfinished word that is in every run may begin a million terms, and rules nothing out."""
    terms = [f"'{prefix}':*" for prefix in prefixes_for(fold(query.text or ""))]
    if (
        terms
        and await connection.fetchval(_SAMPLE, high, _SAMPLED_RUNS, terms[-1]) == _SAMPLED_RUNS
    ):
        terms.pop()
    return " & ".join(terms) or None
