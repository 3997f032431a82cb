"""The requests behind the console's Agents pages, on a million agents and one long log.

Running them all would take hours, so their rows are written straight into the index.
"""

from collections.abc import AsyncIterator, Iterator

import asyncpg

from benchmarks.figures import Figure, at_most, figure, scaled
from benchmarks.harness import scratch_stack, timed
from perdure._http import HttpClient
from perdure_contracts import limits
from perdure_contracts.entries import Begin, End, Entry, Start
from perdure_oplog.batch import AgentRow, Batch

_ROUNDS = 7
_QUICK = at_most(1000)
_SEED, _LONG = "bench/Stepper/seed", "bench/Stepper/long"
_MORE_AGENTS = """
    INSERT INTO agents
    SELECT name, sequence, hash, length, first, deleted, revisions, revised_at, executor,
        created_at, updated_at, invocations, unfinished, running, parked, interrupted
    FROM agents, (
        SELECT 'bench/Stepper/customer-' || n FROM generate_series(1, $2) AS n UNION ALL SELECT $3
    ) AS names (name)
    WHERE agent = $1
"""
_INVOCATION = "INSERT INTO invocations VALUES ($1, 0, 'key', 'run', 'bench', 0, 'running', NULL, 1)"


async def figures(scale: float) -> AsyncIterator[Figure]:
    agents, entries = scaled(1_000_000, scale), scaled(100_000, scale, least=1000)
    async with scratch_stack() as bench:
        await bench.invoke("Stepper/seed", "run", steps=1)
        await bench.indexed()
        await _fill(bench.database_url(), agents, entries)
        long, among, of = "/v1/apps/bench/agents/Stepper/long", f"{agents:,} agents", f"{entries:,}"
        requests = {
            f"A page of {among}": "/v1/agents?limit=50",
            "A search of them for a name that none has": "/v1/agents?limit=50&name=nobody",
            "A filter for a status that none has": "/v1/agents?limit=50&status=parked",
            f"The invocations of an agent with {of} entries": f"{long}/invocations?limit=20",
            "The first page of its timeline": f"{long}/invocations/0",
            "The last page": f"{long}/invocations/0?before={limits.LAST_INDEX}",
            "Its first call, opened": f"/v1/search?agent={_LONG}&call=2",
            "A page of its entries": f"/v1/search?agent={_LONG}&limit=50",
            "A search of them for text that none has": f"/v1/search?agent={_LONG}&text=nothing",
        }
        token = {"Authorization": f"Bearer {bench.connection.token}"}
        async with HttpClient(base_url=bench.connection.url, headers=token, timeout=60) as http:

            async def get(path: str) -> None:
                (await http.get(path)).raise_for_status()

            for name, path in requests.items():
                before = bench.cpu_seconds("postgres")
                times = [1000 * await timed(get(path)) for _ in range(_ROUNDS)]
                spent = 1000 * (bench.cpu_seconds("postgres") - before) / _ROUNDS
                # The kernel counts in ticks, so a quick query may seem to cost nothing.
                beside = {"PostgreSQL's CPU time": spent} if spent > 0 else None
                yield figure(name, times, "ms", _QUICK, beside)


async def _fill(url: str, agents: int, entries: int) -> None:
    batch, agent = Batch({}), AgentRow(_LONG, running=0)
    for entry in _one_long_invocation(entries):
        batch.add_entry(agent, entry)
    connection = await asyncpg.connect(url, server_settings={"search_path": "oplog"})
    try:
        await connection.execute(_MORE_AGENTS, _SEED, agents, _LONG)
        await connection.execute(_INVOCATION, _LONG)
        await connection.copy_records_to_table("entries", records=batch.entries.values())
        await connection.execute("VACUUM ANALYZE agents, entries")
    finally:
        await connection.close()


def _one_long_invocation(entries: int) -> Iterator[Entry]:
    yield Begin(index=1, invocation=0)
    for index in range(2, entries, 2):
        yield Start(index=index, at=index, tool="step", args="{}")
        yield End(index=index + 1, at=index + 1, start=index, outcome="ok", result=f'"{"x" * 200}"')
