"""How fast the record takes entries in, and how fast it is searched.

A record service runs on a real NATS and PostgreSQL. It is stopped while agents' frames are stored,
and then timed until all is in the record and its index. PostgreSQL copies those rows, each with
later times and order numbers of its own, up to a million. Searches go over NATS, as a gateway's do.
"""

import asyncio
import contextlib
import json
import math
import os
import random
import secrets
import signal
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

import asyncpg
from nats import connect
from nats.aio.client import Client

from benchmarks.figures import TENFOLD, Figure, at_least, at_most, figure, growth, scaled
from benchmarks.ledger import bare_signatures
from benchmarks.served import cpu_seconds, record_service
from perdure_bus import rpc
from perdure_bus.storage import Storage
from perdure_cli.stack.nats import Nats
from perdure_cli.stack.postgres import Postgres
from perdure_cli.stack.services import Service
from perdure_contracts import record_api as api
from perdure_contracts.calls import Call, Machine, Session, Tool
from perdure_contracts.entries import End, Entry, Judged, Start
from perdure_contracts.frames import HASH_HEADER, encode_entry, encode_frame, frame_hash
from perdure_contracts.margins import Judgement
from perdure_contracts.names import AgentId
from perdure_contracts.record import Event
from perdure_contracts.rules import Verdict
from perdure_executor.margin import Margin
from perdure_ledger import sequencing
from perdure_ledger.key_files import new_key
from perdure_ledger.sequencing import Draft
from perdure_ledger.signing import signer_of
from perdure_oplog.provision import provision

AGENTS, TOOLS, UPLOAD = 1000, 20, 500
RECORDED, SEARCHED = 40_000, 1_000_000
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


def hooked(number: int) -> dict[str, Any]:
    """A guard's event."""
    call = Call(
        source="hook",
        client="codex",
        session=Session(id=f"m:codex:{number // 100}"),
        machine=Machine(name="m"),
        tool=Tool(name="Bash", kind="shell"),
        args={"command": f"pytest tests/{WORDS[number % len(WORDS)]}.py -x"},
        cwd="/home/dev/project",
    )
    fields = {"at": BEGAN, "call_id": secrets.token_hex(10), "verdict": Verdict(revision=1)}
    return Event.of_call("call", call, **fields).body()


@dataclass
class Site:
    nats: Client
    server: Nats
    postgres: Postgres
    service: Service
    calls: int = 0

    async def take_in(self, entries: int) -> list[float]:
        """The seconds by the clock, and those of CPU in the service, PostgreSQL and NATS."""
        programs = [self.service, self.postgres, self.server]
        assert self.service.process
        os.kill(self.service.process.pid, signal.SIGSTOP)
        try:
            await self._fill(entries // 2)
            before = [time.monotonic(), *map(cpu_seconds, programs)]
        finally:
            os.kill(self.service.process.pid, signal.SIGCONT)
        await self._indexed(2 * self.calls)
        after = [time.monotonic(), *map(cpu_seconds, programs)]
        return [late - early for late, early in zip(after, before, strict=True)]

    async def upload(self, entries: int) -> tuple[float, float]:
        """The same from a guard that was offline: the seconds, and the service's of CPU."""
        signer = signer_of(new_key())
        state = sequencing.begin(signer, {}).state
        await rpc.ask(
            self.nats, api.ENROL, api.Enrolment(machine="m", by="", enrol=state.enrolment())
        )
        first, uploads = (await self.search(limit=1)).newest, []
        for start in range(0, entries, UPLOAD):
            drafts = [Draft(hooked(number)) for number in range(start, start + UPLOAD)]
            state, sealed = sequencing.extend(state, signer, drafts)
            lines = [each.line.decode() for each in sealed]
            uploads.append(api.Submission(machine="m", log=state.origin, lines=lines))
        began, spent = time.monotonic(), cpu_seconds(self.service)
        for upload in uploads:
            await rpc.ask(self.nats, api.SUBMIT, upload)
        await self._indexed(first + entries)
        return time.monotonic() - began, cpu_seconds(self.service) - spent

    async def _indexed(self, index: int) -> None:
        while not (await self.search(after=index - 1, wait=1)).entries:
            pass

    async def search(self, **filters: Any) -> api.FoundList:
        return await rpc.ask(self.nats, api.SEARCH, api.Query(**filters))

    async def _fill(self, calls: int) -> None:
        jetstream, rng = (await Storage.open(self.nats)).jetstream, random.Random(self.calls)
        subjects = [AgentId("bench", "Agent", str(number)).subject for number in range(AGENTS)]
        begun, self.calls = self.calls, self.calls + calls
        for first in range(begun, self.calls, 200):
            bodies = (frame(number, rng) for number in range(first, min(first + 200, self.calls)))
            await asyncio.gather(
                *(
                    jetstream.publish(rng.choice(subjects), b, headers={HASH_HEADER: frame_hash(b)})
                    for b in bodies
                )
            )


@contextlib.asynccontextmanager
async def scratch_site() -> AsyncIterator[Site]:
    with record_service() as (server, postgres, service):
        async with await connect(server.url, user=server.user, password=server.password) as nats:
            await provision(nats, 8, 1)
            await asyncio.to_thread(service.start)
            site = Site(nats, server, postgres, service)
            await site.take_in(500)  # So that its start is over.
            yield site


async def multiply(url: str, copies: range, size: int) -> None:
    """The first `size` entries of the index are the originals."""
    database = await asyncpg.connect(url)
    await database.execute("DELETE FROM record.entries WHERE index >= $1", copies.start * size)
    await database.execute("DELETE FROM record.runs WHERE first >= $1", copies.start * size)
    for copy in copies:
        await database.execute(COPY_ENTRIES, copy, size)
        await database.execute(COPY_RUNS, copy, size)
    await database.execute("UPDATE record.position SET size = $1, loose = $1", copies.stop * size)
    await database.execute("VACUUM ANALYZE")  # Or autovacuum would, during the searches.
    await database.close()


def searches(calls: int) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    early, agent = BEGAN + calls * 100, "bench/Agent/7"
    period = {"since": early, "until": 2 * early - BEGAN}
    columns: list[dict[str, Any]] = [{}, {"agent": agent}, {"tool": "tool3"}, period]
    columns += [{"verdict": "block"}, {"tool": "tool3", "verdict": "block"}]
    yield "by agent, tool, verdict or period", columns
    yield (
        "for a word: common, rare or absent",
        [{"text": t} for t in ("pytest", "order17x", "absent")],
    )
    yield "for a common word and an agent", [{"text": "pytest", "agent": agent}]
    yield "for a rare phrase of common words", [{"text": "tests/par17.py"}]
    yield "for common words that never meet", [{"text": "pytest order"}]
    yield "by common filters that never meet", [{"kind": "result", "verdict": "allow"}]
    yield "for a text with no word in the index", [{"text": "東京"}]


async def timed(site: Site, filters: dict[str, Any]) -> tuple[list[float], float]:
    """The milliseconds of each answer, and of all, until 100 entries are found or none is left."""
    answers, wanted, before = [], 100, None
    while wanted:
        began = time.monotonic()
        page = await site.search(**filters, limit=wanted, before=before)
        answers.append((time.monotonic() - began) * 1000)
        wanted, before = (wanted - len(page.entries)) * page.more, page.reached
    return answers, sum(answers)


async def in_runs(site: Site) -> int:
    """How many of the index's entries are."""
    database = await asyncpg.connect(site.postgres.url())
    size: int = await database.fetchval("SELECT loose FROM record.position")
    await database.close()
    return size


async def search_figures(site: Site, size: int, rows: int) -> AsyncIterator[Figure]:
    url, copies, totals = site.postgres.url(), math.ceil(rows / size), []
    for step in (range(1, max(1, copies // TENFOLD)), range(max(1, copies // TENFOLD), copies)):
        await multiply(url, step, size)
        times = {
            name: [await timed(site, each) for each in kinds for _ in range(3)]
            for name, kinds in searches(step.stop * size // 2)
        }
        totals.append(sum(whole for runs in times.values() for _, whole in runs))
    for name, runs in times.items():
        answers = [answer for run, _ in runs for answer in run]
        yield figure(f"A search of {rows:,} {name}", answers, "ms", at_most(200))
        if len(answers) > len(runs):
            yield figure(f"All pages of that search {name}", [whole for _, whole in runs], "ms")
    yield growth("All those searches", *totals)


async def figures(scale: float) -> AsyncIterator[Figure]:
    entries = scaled(RECORDED // TENFOLD, scale, least=500) * TENFOLD
    (signing, verifying), target = bare_signatures(), at_least(5000)
    async with scratch_site() as site:
        once, (seconds, *spent) = (
            await site.take_in(entries // TENFOLD),
            await site.take_in(entries),
        )
        yield figure("Recorded and indexed", entries / seconds, "entries/s", target, signing)
        for name, cpu in zip(("the service", "PostgreSQL", "NATS"), spent, strict=True):
            yield figure(f"An entry's CPU in {name}", cpu / entries * 1e6, "µs")
        yield growth("Time to record", once[0], seconds)
        size = await in_runs(site)
        uploaded = scaled(20, scale) * UPLOAD
        seconds, cpu = await site.upload(uploaded)
        yield figure("The same, from a guard", uploaded / seconds, "entries/s", target, verifying)
        yield figure("Such an entry's CPU in the service", cpu / uploaded * 1e6, "µs")
        proofs = []
        for index in random.sample(range(entries), 9):
            began = time.monotonic()
            await rpc.ask(site.nats, api.PROVE, api.EntryIndex(index=index))
            proofs.append((time.monotonic() - began) * 1000)
        yield figure("An inclusion proof", proofs, "ms")
        async for each in search_figures(site, size, scaled(SEARCHED, scale)):
            yield each
