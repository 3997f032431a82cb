"""An agent's invocations, and the calls of one, a page at a time however long its log is."""

from collections.abc import Iterable, Sequence

from asyncpg import Record

from perdure_bus.postgres import Connection
from perdure_contracts import limits
from perdure_contracts.entries import Claim, Entry, Log, Report
from perdure_contracts.names import AgentId
from perdure_contracts.oplog_api import (
    InvocationPage,
    InvocationQuery,
    InvocationSummary,
    Milestone,
    Timeline,
    TimelineQuery,
)
from perdure_contracts.payloads import Failure
from perdure_contracts.problems import Code, Refusal
from perdure_oplog.batch import entry_in
from perdure_oplog.history import no_such_agent
from perdure_oplog.indexer import Indexer
from perdure_oplog.queries import decoded
from perdure_oplog.schema import MILESTONES

_LAST = limits.LAST_INDEX

_FIRST = "SELECT first FROM summaries WHERE agent = $1"
_INVOCATIONS = """
    SELECT * FROM invocations WHERE agent = $1 AND index BETWEEN $2 AND $3
    ORDER BY index DESC LIMIT $4
"""
_ENTRIES = "SELECT index, body FROM entries WHERE agent = $1 AND index BETWEEN $2 AND $3"
_MILESTONES = f"{_ENTRIES} AND kind IN {MILESTONES} ORDER BY index DESC LIMIT $4"
_LAST_CLAIM = f"{_ENTRIES} AND kind = 'claim' ORDER BY index DESC LIMIT 1"
# Those of other invocations, which are accepted while this one runs, are left out.
_ROWS = f"{_ENTRIES} AND start IS NULL AND kind NOT IN ('invoke', 'begin', 'cancel', 'finish')"
_ENDS = f"{_ENTRIES} AND kind = 'end' AND start = any($4) ORDER BY index LIMIT $5"
_ABOUT_CALLS = f"""
    {_ENTRIES}
    AND (start = any($4) AND kind NOT IN ('end', 'log', 'progress', 'wait') OR kind = 'claim')
    ORDER BY index LIMIT {limits.PAGE_ITEMS}
"""


class Timelines:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer

    async def list_invocations(self, query: InvocationQuery) -> InvocationPage:
        agent = AgentId.parse(query.agent)
        page = await self._indexer.read(lambda connection: _page(connection, str(agent), query))
        if page is None:
            raise no_such_agent(agent)
        return page

    async def show(self, query: TimelineQuery) -> Timeline:
        agent = AgentId.parse(query.agent)
        found = await self._indexer.read(lambda connection: _show(connection, str(agent), query))
        if found is None:
            detail = f"{agent} has no invocation that was accepted at entry {query.invocation}."
            raise Refusal(Code.NOT_FOUND, f"{detail} Its list of invocations has their indexes.")
        return found


async def _page(
    connection: Connection, agent: str, query: InvocationQuery
) -> InvocationPage | None:
    if (first := await connection.fetchval(_FIRST, agent)) is None:
        return None
    last = _LAST if query.before is None else query.before - 1
    rows = await connection.fetch(_INVOCATIONS, agent, first, last, query.limit + 1)
    invocations = [InvocationSummary(**decoded(row)) for row in rows[: query.limit]]
    before = invocations[-1].index if len(rows) > query.limit else None
    marked = await connection.fetch(_MILESTONES, agent, before or first, last, limits.MILESTONES)
    entries = _entries(marked)
    executor = await _executor(connection, agent, first, entries[0].index) if entries else None
    milestones = _milestones(entries, executor)
    return InvocationPage(invocations=invocations, milestones=milestones[::-1], before=before)


def _milestones(entries: Iterable[Entry], executor: str | None) -> list[Milestone]:
    """An executor also claims an agent that it loads again, which is no move."""
    found = []
    for entry in entries:
        milestone = Milestone(index=entry.index, at=entry.at, kind=entry.kind)
        if isinstance(entry, Claim):
            previous, executor = executor, entry.executor
            if previous in (None, executor):
                continue
            milestone.executor = executor
        found.append(milestone)
    return found


async def _show(connection: Connection, agent: str, query: TimelineQuery) -> Timeline | None:
    first, index = await connection.fetchval(_FIRST, agent), query.invocation
    if first is None or index < first:
        return None
    if not (row := await connection.fetchrow(_INVOCATIONS, agent, index, index, 1)):
        return None
    invocation = InvocationSummary(**decoded(row))
    if invocation.began is None:
        return Timeline(invocation=invocation)
    lowest, highest = invocation.began, invocation.ended or _LAST

    async def rows(low: int, high: int, order: str, limit: int) -> list[Record]:
        statement = f"{_ROWS} ORDER BY index {order} LIMIT {limit}"
        return await connection.fetch(statement, agent, max(low, lowest), min(high, highest))

    if query.before is None:
        entries = _entries(await rows(query.since, _LAST, "", limits.TIMELINE_ROWS))
    else:
        entries = _entries(await rows(0, query.before - 1, "DESC", limits.TIMELINE_ROWS))
    timeline = Timeline(invocation=invocation)
    timeline.began_at = await connection.fetchval(
        "SELECT at FROM entries WHERE agent = $1 AND index = $2", agent, lowest
    )
    low = entries[0].index if entries else lowest
    timeline.executor = await _executor(connection, agent, first, low)
    if entries:
        high = entries[-1].index
        timeline.before = low if await rows(0, low - 1, "DESC", 1) else None
        timeline.since = high + 1 if await rows(high + 1, _LAST, "", 1) else None
        about = await _about_calls(connection, agent, entries)
        by_index = {entry.index: entry for entry in (*entries, *about)}
        timeline.entries = [_abridged(by_index[index]) for index in sorted(by_index)]
    return timeline


async def _about_calls(connection: Connection, agent: str, rows: Sequence[Entry]) -> list[Entry]:
    """The Ends come first: they say how far into the log the rest can lie."""
    if not (starts := [entry.index for entry in rows if entry.kind == "start"]):
        return []
    ends = await connection.fetch(_ENDS, agent, starts[0], _LAST, starts, len(starts))
    last = ends[-1]["index"] if len(ends) == len(starts) else _LAST
    return _entries([*ends, *await connection.fetch(_ABOUT_CALLS, agent, starts[0], last, starts)])


async def _executor(connection: Connection, agent: str, first: int, before: int) -> str | None:
    claims = _entries(await connection.fetch(_LAST_CLAIM, agent, first, before - 1))
    return next((claim.executor for claim in claims if isinstance(claim, Claim)), None)


def _entries(rows: Iterable[Record]) -> list[Entry]:
    entries = (entry_in(row["body"]) for row in rows)
    return sorted(entries, key=lambda entry: entry.index)


def _abridged(entry: Entry) -> Entry:
    """A payload that is cut is no longer JSON, so the API gives it as `args_text` and so on."""
    fields = {Log: ("text",), Report: ("value",)}.get(type(entry), entry.PAYLOADS)
    for field in fields:
        if isinstance(text := getattr(entry, field), str):
            setattr(entry, field, _cut(text))
    if isinstance(error := getattr(entry, "error", None), Failure):
        error.message, error.traceback = _cut(error.message), ""
    return entry


def _cut(text: str) -> str:
    return text if len(text) <= limits.TIMELINE_CHARS else f"{text[: limits.TIMELINE_CHARS]}…"
