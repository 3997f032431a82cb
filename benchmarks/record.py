"""How fast the record takes entries in, and how fast it is searched.

Agents' frames are stored first. Then a record service starts, on a real NATS and PostgreSQL, and
is timed until all is in the record and its index. PostgreSQL then copies those rows, each copy with
later times and order numbers of its own, up to `--size`. Searches go over NATS, like the gateway's.
"""

import argparse
import asyncio
import contextlib
import json
import math
import random
import secrets
import statistics
import tempfile
import time
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any

import asyncpg
import psutil
from nats import connect
from nats.aio.client import Client

from perdure_bus import rpc
from perdure_bus.storage import Storage
from perdure_cli import servers
from perdure_cli.stack.nats import Nats
from perdure_cli.stack.ports import Ports
from perdure_cli.stack.postgres import Postgres
from perdure_cli.stack.program import Program
from perdure_cli.stack.services import Service
from perdure_contracts import record_api as api
from perdure_contracts.calls import Tool
from perdure_contracts.entries import End, Entry, Judged, Start
from perdure_contracts.frames import HASH_HEADER, encode_entry, encode_frame, frame_hash
from perdure_contracts.margins import Judgement
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Verdict
from perdure_executor.margin import Margin
from perdure_ledger.key_files import new_key
from perdure_ledger.signing import signer_of
from perdure_oplog.provision import provision

AGENTS, TOOLS = 1000, 20
RECORDED = 50_000
BEGAN = 1_800_000_000_000_000
WORDS = [f"{first}{last}" for first in ("par", "cel", "kni", "led") for last in range(500)]

# $1 numbers the copy, and $2 is how many entries there were at first. They lie 500 µs apart.
COPY_ENTRIES = """
    INSERT INTO record.entries
    SELECT index + $1::bigint * $2, at + $1 * $2 * 500, kind, source, machine, session, tool,
        verdict, outcome, call_id, hold, about, replace(words, 'order', 'order' || $1 || 'c'), body
    FROM record.entries WHERE index < $2 ORDER BY index
"""
COPY_RUNS = """
    INSERT INTO record.runs
    SELECT first + $1::bigint * $2, last + $1 * $2,
        earliest + $1 * $2 * 500, latest + $1 * $2 * 500,
        array_to_tsvector(array(
            SELECT replace(word, 'order', 'order' || $1 || 'c')
            FROM unnest(tsvector_to_array(words)) word
        ))
    FROM record.runs WHERE first < $2 ORDER BY first
"""


def frame(number: int, rng: random.Random) -> bytes:
    """One call and its result, which make two entries. One in a hundred is blocked."""
    margin, at, tool = Margin(), BEGAN + number * 1000, f"tool{rng.randrange(TOOLS)}"
    args = {"command": f"pytest tests/{rng.choice(WORDS)}.py -x", "order": f"order{number}x"}
    start = Start(index=3 * number, at=at, tool=tool, args=json.dumps(args))
    margin.open(start, Tool(name=tool, kind="shell"))
    entries: list[Entry] = [start]
    if number % 100:
        margin.judged(start.index, Judgement(cleared=1))
    else:
        margin.judged(start.index, Judgement())
        verdict = Verdict(action="block", revision=1, rules=("no",))
        entries.append(Judged(index=start.index + 1, at=at, start=start.index, verdict=verdict))
    result = json.dumps(" ".join(rng.choices(WORDS, k=28)))
    entries.append(
        End(index=start.index + 2, at=at, start=start.index, outcome="ok", result=result)
    )
    return encode_frame("", [*map(encode_entry, entries)], margin=margin.glosses(entries))


async def fill(nats: Client, calls: int) -> None:
    await provision(nats, 8, 1)
    jetstream, rng = (await Storage.open(nats)).jetstream, random.Random(1)
    subjects = [AgentId("bench", "Agent", str(number)).subject for number in range(AGENTS)]
    for first in range(0, calls, 200):
        bodies = (frame(number, rng) for number in range(first, min(first + 200, calls)))
        await asyncio.gather(
            *(
                jetstream.publish(rng.choice(subjects), b, headers={HASH_HEADER: frame_hash(b)})
                for b in bodies
            )
        )


def cpu_seconds(program: Program) -> float:
    assert program.process
    root, total = psutil.Process(program.process.pid), 0.0
    for process in (root, *root.children()):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


async def take_in(nats: Client, entries: int, programs: list[Program]) -> None:
    before, began, newest = [*map(cpu_seconds, programs)], time.monotonic(), -1
    while newest < entries:
        await asyncio.sleep(0.25)
        with contextlib.suppress(Refusal):
            newest = (await rpc.ask(nats, api.SEARCH, api.Query(limit=1, wait=0.01))).newest
    print(
        f"{entries:,} entries recorded and indexed: {entries / (time.monotonic() - began):,.0f}/s"
    )
    for program, spent in zip(programs, before, strict=True):
        print(f"  {program.role}: {(cpu_seconds(program) - spent) / entries * 1e6:.0f} µs an entry")


async def multiply(url: str, rows: int) -> None:
    began, database = time.monotonic(), await asyncpg.connect(url)
    size = await database.fetchval("SELECT size FROM record.position")
    copies = math.ceil(rows / size)
    for copy in range(1, copies):
        await database.execute(COPY_ENTRIES, copy, size)
        await database.execute(COPY_RUNS, copy, size)
    await database.execute("UPDATE record.position SET size = $1", copies * size)
    await database.execute("VACUUM ANALYZE")  # Or autovacuum would, during the searches.
    await database.close()
    print(f"{copies * size:,} rows in the index, after {time.monotonic() - began:.0f} s")


def searches(calls: int) -> Iterator[tuple[str, dict[str, Any]]]:
    early = BEGAN + calls * 100
    yield "everything", {}
    yield "an agent", {"agent": "bench/Agent/7"}
    yield "a tool", {"tool": "tool3"}
    yield "a verdict", {"verdict": "block"}
    yield "a tool and a verdict", {"tool": "tool3", "verdict": "block"}
    yield "an early period", {"since": early, "until": 2 * early - BEGAN}
    yield "filters that never meet", {"kind": "result", "verdict": "block"}
    yield "a word in one old entry", {"text": "order17x"}
    yield "a word in no entry", {"text": "absent"}
    yield "a common word", {"text": "pytest"}
    yield "a phrase", {"text": "tests/par17.py"}
    yield "a common word and an agent", {"text": "pytest", "agent": "bench/Agent/7"}
    yield "common words that never meet", {"text": "pytest order"}


async def timed(nats: Client, endpoint: Any, request: Any, size: int) -> float:
    began = time.monotonic()
    await rpc.ask(nats, endpoint, request or api.EntryIndex(index=random.randrange(size)))
    return time.monotonic() - began


async def measure(server: Nats, postgres: Postgres, service: Service, rows: int) -> None:
    size = min(rows, RECORDED)
    async with await connect(server.url, user=server.user, password=server.password) as nats:
        await fill(nats, size // 2)
        await asyncio.to_thread(service.start)
        await take_in(nats, size // 2 * 2, [service, postgres, server])
        await multiply(postgres.url(), rows)
        print("A page of 100, the median of 5:")
        asked: list[tuple[str, Any, Any]] = [
            (name, api.SEARCH, api.Query(**filters)) for name, filters in searches(rows // 2)
        ]
        for name, endpoint, request in [*asked, ("a proof", api.PROVE, None)]:
            try:
                times = [await timed(nats, endpoint, request, size) for _ in range(5)]
                print(f"  {name}: {statistics.median(times) * 1000:.0f} ms")
            except Refusal as refusal:
                print(f"  {name}: {refusal.detail}")
        before = cpu_seconds(service)
        await asyncio.sleep(10)
        print(f"Idle: {(cpu_seconds(service) - before) * 10:.1f}% of a core")


def main(
    measure: Callable[[Nats, Postgres, Service, int], Coroutine[None, None, None]],
    description: str | None,
    usual_size: int,
) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", type=int, default=usual_size, help="entries")
    size = parser.parse_args().size
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="perdure-bench-")))
        ports, password = cleanup.enter_context(Ports()), secrets.token_hex(16)
        nats_binary, postgres_binary = map(servers.require, (servers.NATS, servers.POSTGRES))
        server = Nats(nats_binary, folder / "nats", ports.claim(), password, folder / "nats.log")
        postgres = Postgres(
            postgres_binary, folder / "postgres", ports.claim(), password, folder / "postgres.log"
        )
        settings = {
            "PERDURE_DATABASE_URL": postgres.url(),
            "PERDURE_RECORD_KEY": new_key(),
            "PERDURE_REDACTION_KEY": new_key(),
            "PERDURE_POLICY_PUBLIC_KEY": signer_of(new_key()).public_key,
        }
        service = Service(
            "record", server.env_of("record") | settings, ports.claim(), folder / "log"
        )
        for program in (server, postgres, service):
            cleanup.callback(program.stop)
        server.start()
        postgres.start()
        asyncio.run(measure(server, postgres, service, size))


if __name__ == "__main__":
    main(measure, __doc__, 1_000_000)
