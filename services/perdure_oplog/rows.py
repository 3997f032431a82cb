"""Writing frames and halts into the index, inside the caller's transaction."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence

from nats.js.api import RawStreamMsg

from perdure_bus.postgres import Connection
from perdure_contracts.base import SECOND
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Refusal
from perdure_contracts.streams import Halt
from perdure_oplog.batch import AgentRow, Batch, Progress, SpanRow, bigint, reason_bytes

log = logging.getLogger(__name__)

_AGENT_COLUMNS = [column.name for column in dataclasses.fields(AgentRow)]
_PUT_AGENT = f"""
    INSERT INTO agents ({", ".join(_AGENT_COLUMNS)})
    VALUES ({", ".join(f"${number}" for number, _ in enumerate(_AGENT_COLUMNS, 1))})
    ON CONFLICT (agent) DO UPDATE
    SET {", ".join(f"{column} = excluded.{column}" for column in _AGENT_COLUMNS[1:])}
"""
_TOOLS = """
    SELECT agent, index, tool
    FROM entries JOIN unnest($1::text[], $2::bigint[]) AS wanted (agent, index) USING (agent, index)
    WHERE kind = 'start'
"""
_PROGRESS = """
    UPDATE invocations SET status = $3, finished_at = $4, began = coalesce($5, began), ended = $6
    WHERE agent = $1 AND index = $2
"""
_PUT_CHORE = """
    INSERT INTO chores VALUES ($1, $2) ON CONFLICT (agent) DO UPDATE SET base = excluded.base
"""


async def read_agents(connection: Connection, names: Iterable[str]) -> dict[str, AgentRow]:
    known = await connection.fetch("SELECT * FROM agents WHERE agent = any($1)", [*names])
    return {row["agent"]: AgentRow(**row) for row in known}


async def write_batch(connection: Connection, batch: Batch) -> None:
    agents = [tuple(vars(agent).values()) for agent in batch.agents.values()]
    await connection.executemany(_PUT_AGENT, agents)
    await _write_invocations(connection, batch)
    await _write_entries(connection, batch)
    if batch.chores:
        await connection.executemany(_PUT_CHORE, batch.chores.items())
    if batch.spans:
        await connection.copy_records_to_table(
            "spans", records=batch.spans, columns=SpanRow._fields
        )


async def write_halts(connection: Connection, changes: Sequence[RawStreamMsg]) -> None:
    for change in changes:
        await connection.execute("DELETE FROM halts WHERE key = $1", change.subject)
        if change.data and change.time and (halt := _halt_of(change.data)):
            await connection.execute(
                "INSERT INTO halts VALUES ($1, $2, $3, $4, $5, $6)",
                change.subject,
                halt.agent,
                halt.status,
                reason_bytes(halt.reason),
                bigint(halt.length),
                round(change.time.timestamp() * SECOND),
            )


async def _write_invocations(connection: Connection, batch: Batch) -> None:
    # Most invocations begin and finish in the batch that accepts them, and so are written once.
    accepted = [
        (*row, *batch.progress.pop((row.agent, row.place), Progress("queued")))
        for row in batch.invocations
    ]
    if accepted:
        await connection.copy_records_to_table("invocations", records=accepted)
    if earlier := [(*place, *progress) for place, progress in batch.progress.items()]:
        await connection.executemany(_PROGRESS, earlier)


async def _write_entries(connection: Connection, batch: Batch) -> None:
    tools = {place: row.tool for place, row in batch.entries.items() if row.kind == "start"}
    starts = {
        place: (row.agent, row.start)
        for place, row in batch.entries.items()
        if row.start is not None
    }
    if earlier := set(starts.values()) - batch.entries.keys():
        found = await connection.fetch(_TOOLS, *zip(*earlier, strict=True))
        tools |= {(row["agent"], row["index"]): row["tool"] for row in found}
    rows = [
        row._replace(tool=tools.get(starts[place])) if place in starts else row
        for place, row in batch.entries.items()
    ]
    await connection.copy_records_to_table("entries", records=rows)


def _halt_of(body: bytes) -> Halt | None:
    try:
        halt = Halt.model_validate_json(body)
        AgentId.parse(halt.agent)
    except (ValueError, Refusal) as error:
        log.warning("A halt cannot be read, so it is not indexed: %s", error)
        return None
    return halt
