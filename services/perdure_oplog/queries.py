"""Listing agents and searching entries, in the index."""

from collections.abc import Mapping
from typing import Any

from asyncpg import Record
from pydantic import TypeAdapter

from perdure_bus.postgres import Connection
from perdure_contracts import limits
from perdure_contracts.executor_api import AgentRequest
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import (
    AgentDetail,
    AgentPage,
    AgentQuery,
    AgentSummary,
    EntryQuery,
    Hit,
    HitPage,
    InvocationSummary,
)
from perdure_contracts.problems import Code, Refusal
from perdure_oplog.batch import entry_in, tool_bytes
from perdure_oplog.cursors import decode_cursor, encode_cursor
from perdure_oplog.history import no_such_agent
from perdure_oplog.indexer import Indexer
from perdure_oplog.words import fold

_AGENTS, _AGENT_PLACE = "the list of agents", TypeAdapter(tuple[str])
_SEARCH, _HIT_PLACE = "a search", TypeAdapter(tuple[int, str, int])

# An id is app/Type/name, and only the name may hold a slash. "0" is the character after "/".
_IN_APP = "agent > {0} || '/' AND agent < {0} || '0' AND split_part(agent, '/', 1) = {0}"
_OF_TYPE = "split_part(agent, '/', 2) = {}"
# The first test is there to spare most rows the second, which is many times slower.
_NAME_HOLDS = """
    strpos(agent, {0}) > 0 AND strpos(regexp_replace(agent, '^[^/]*/[^/]*/', ''), {0}) > 0
"""

_RECENT = "SELECT * FROM invocations WHERE agent = $1 AND index >= $2 ORDER BY index DESC LIMIT $3"
# A deleted agent's rows stay until a chore has dropped them.
_ENTRIES = """
    SELECT at, agent, index, body FROM (
        SELECT * FROM entries e WHERE index >= (SELECT first FROM agents WHERE agent = e.agent)
    ) AS living
"""

Value = str | bytes | int
Filters = Mapping[str, Value | tuple[Value, ...] | None]
"""By SQL condition: what to put in its braces. One that is given nothing does not apply."""


class Queries:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer

    async def list_agents(self, query: AgentQuery) -> AgentPage:
        after = decode_cursor(_AGENTS, query.cursor, _AGENT_PLACE) if query.cursor else None
        filters: Filters = {
            _IN_APP: query.app,
            _OF_TYPE: query.type,
            _NAME_HOLDS: query.name,
            "status = {}": query.status,
            "agent > {}": after,
        }
        rows, more = await self._page("SELECT * FROM summaries", filters, "agent", query.limit)
        return AgentPage(
            agents=[AgentSummary(**decoded(row)) for row in rows],
            cursor=encode_cursor(_AGENTS, [rows[-1]["agent"]]) if more else None,
        )

    async def show_agent(self, request: AgentRequest) -> AgentDetail:
        agent = AgentId.parse(request.agent)

        async def describe(connection: Connection) -> AgentDetail | None:
            row = await connection.fetchrow("SELECT * FROM summaries WHERE agent = $1", str(agent))
            if row is None:
                return None
            recent = await connection.fetch(
                _RECENT, str(agent), row["first"], limits.RECENT_INVOCATIONS
            )
            invocations = [InvocationSummary(**decoded(invocation)) for invocation in recent]
            return AgentDetail(**decoded(row), recent=invocations)

        if detail := await self._indexer.read(describe):
            return detail
        raise no_such_agent(agent)

    async def search(self, query: EntryQuery) -> HitPage:
        before = decode_cursor(_SEARCH, query.cursor, _HIT_PLACE) if query.cursor else None
        if query.call is not None and not query.agent:
            raise Refusal(Code.INVALID, "`call` is an index in one agent's log. Give `agent` too.")
        filters: Filters = {
            "agent = {}": query.agent and str(AgentId.parse(query.agent)),
            "index >= {0} AND {0} IN (index, start)": None if query.call is None else (query.call,),
            _IN_APP: query.app,
            "kind = {}": query.kind,
            "tool = {}": query.tool and tool_bytes(query.tool),
            "outcome = {}": query.outcome,
            "position({} IN words) > 0": query.text and fold(query.text),
            "(at, agent, index) < ({}, {}, {})": None if query.agent else before,
            "index < {}": before[2:] if query.agent and before else None,
        }
        # One agent's entries are read straight off the primary key, in the order of its log.
        order = "index DESC" if query.agent else "at DESC, agent DESC, index DESC"
        rows, more = await self._page(_ENTRIES, filters, order, query.limit)
        return HitPage(
            hits=[Hit(agent=row["agent"], entry=entry_in(row["body"])) for row in rows],
            cursor=encode_cursor(_SEARCH, rows[-1][:3]) if more else None,
        )

    async def _page(
        self, select: str, filters: Filters, order: str, limit: int
    ) -> tuple[list[Record], bool]:
        """As many rows as fit a page, and whether there are more."""
        where, values = _where(filters)
        statement = f"{select} WHERE {where} ORDER BY {order} LIMIT {limit + 1}"

        async def fetch(connection: Connection) -> tuple[list[Record], bool]:
            rows: list[Record] = []
            size = 0
            async for row in connection.cursor(statement, *values):
                if len(rows) == limit or size >= limits.PAGE_BYTES:
                    return rows, True
                rows.append(row)
                size += sum(len(value) for value in row if isinstance(value, str | bytes))
            return rows, False

        return await self._indexer.read(fetch)


def _where(filters: Filters) -> tuple[str, list[Value]]:
    """The conditions that were given a value. Values go as parameters, never into the SQL."""
    conditions = ["true"]
    values: list[Value] = []
    for condition, given in filters.items():
        if not given:
            continue
        if isinstance(given, str) and "\0" in given:
            # PostgreSQL would refuse it as `text`, and so no such column holds it.
            return "false", []
        parts = given if isinstance(given, tuple) else (given,)
        numbers = range(len(values) + 1, len(values) + len(parts) + 1)
        conditions.append(condition.format(*(f"${number}" for number in numbers)))
        values += parts
    return " AND ".join(conditions), values


def decoded(row: Record) -> dict[str, Any]:
    return {name: v.decode() if isinstance(v, bytes) else v for name, v in row.items()}
