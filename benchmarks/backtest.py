"""How fast a backtest goes, and what it costs the record service that runs it.

Every call is one of the everyday shell commands, which cost rules the most, and has a result. In
the record's first period no command comes twice. In its second, every other one is a repeat.
"""

import asyncio
import contextlib
import json
import random
import time
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import NamedTuple

import psutil
from nats import connect
from nats.aio.client import Client

from benchmarks.figures import TENFOLD, Figure, at_least, figure, growth, scaled
from benchmarks.served import cpu_seconds, record_service
from benchmarks.starter import listed
from perdure_bus import rpc
from perdure_cli.stack.services import Service
from perdure_contracts import backtests, limits, record_api
from perdure_contracts.calls import Tool
from perdure_contracts.entries import End, Entry, Start
from perdure_contracts.frames import HASH_HEADER, encode_entry, encode_frame, frame_hash
from perdure_contracts.margins import Judgement
from perdure_contracts.names import AgentId
from perdure_contracts.policy_api import RuleFile
from perdure_contracts.problems import Refusal
from perdure_executor.margin import Margin
from perdure_gate.starter import STARTER_RULES
from perdure_oplog.provision import provision

CALLS, AGENTS, AT_ONCE = 10_000, 1000, 200
BEGAN = 1_700_000_000_000_000
ONE_RULE = "rules: [{id: a, when: 'args.description.endsWith(\"77\")', action: ask}]"


class Taken(NamedTuple):
    entries: int
    seconds: float
    cpu_seconds: float
    mebibytes: float
    waits: list[float]
    """In milliseconds, of other requests to the service."""


def commands(calls: int) -> Iterator[str]:
    everyday, chance = listed("everyday"), random.Random(1)
    # Spaces in front make a command new to the parser's memory, and leave its work the same.
    new = (" " * (n // len(everyday)) + everyday[n % len(everyday)] for n in range(2 * calls))
    yield from islice(new, calls)
    seen = []
    for number in range(calls):
        if number % 2 == 0:
            seen.append(next(new))
        yield chance.choice(seen[-100:]) if number % 2 else seen[-1]


def frame(number: int, command: str) -> bytes:
    margin, at = Margin(), BEGAN + number
    args = json.dumps({"command": command, "description": f"Take step {number}"})
    start = Start(index=2 * number, at=at, tool="bash", args=args)
    margin.open(start, Tool(name="bash", kind="shell"))
    margin.judged(start.index, Judgement(cleared=1))
    result = json.dumps(f"line {number} of what it printed\n" * 8)
    end = End(index=start.index + 1, at=at, start=start.index, outcome="ok", result=result)
    entries: list[Entry] = [start, end]
    return encode_frame("", [*map(encode_entry, entries)], margin=margin.glosses(entries))


async def record(nats: Client, first: int, texts: list[str]) -> None:
    """A period at a time, or the streams would mix the two."""
    for at in range(0, len(texts), AT_ONCE):
        sent = []
        for number, command in enumerate(texts[at : at + AT_ONCE], first + at):
            subject, body = (
                AgentId("bench", "A", str(number % AGENTS)).subject,
                frame(number, command),
            )
            headers = {HASH_HEADER: frame_hash(body)}
            sent.append(nats.jetstream().publish(subject, body, headers=headers))
        await asyncio.gather(*sent)
    newest = -1
    while newest < 2 * (first + len(texts)):
        await asyncio.sleep(0.25)
        with contextlib.suppress(Refusal):
            newest = (await rpc.ask(nats, record_api.SEARCH, record_api.Query(limit=1))).newest


async def run(nats: Client, service: Service, rules: str, calls: range) -> Taken:
    """From its first page, when its process has started, to its last."""

    async def probe() -> None:
        while page.cursor:
            asked = time.monotonic()
            await rpc.ask(nats, record_api.SHOW, record_api.EntryIndex(index=0))
            waits.append((time.monotonic() - asked) * 1000)
            await asyncio.sleep(0.1)

    assert service.process
    file, timeout = RuleFile(name="draft", text=rules), limits.SLOW_REQUEST_SECONDS
    order = backtests.Order(file=file, since=BEGAN + calls.start, until=BEGAN + calls.stop)
    page = await rpc.ask(nats, backtests.BEGIN, order, timeout=timeout)
    (worker,), waits, memory = psutil.Process(service.process.pid).children(), list[float](), 0
    began, spent = time.monotonic(), cpu_seconds(service)
    probing = asyncio.create_task(probe())
    while page.cursor:
        memory = max(memory, worker.memory_info().rss)
        at = backtests.Cursor(cursor=page.cursor)
        page = await rpc.ask(nats, backtests.NEXT, at, executor=at.replica, timeout=timeout)
    seconds = time.monotonic() - began
    await probing
    await asyncio.to_thread(worker.wait)
    assert page.summary.calls == len(calls)
    return Taken(2 * len(calls), seconds, cpu_seconds(service) - spent, memory / limits.MIB, waits)


async def figures(scale: float) -> AsyncIterator[Figure]:
    calls, starter = scaled(CALLS, scale, 100), STARTER_RULES.decode()
    texts, new, mixed = [*commands(calls)], range(calls), range(calls, 2 * calls)
    with record_service() as (server, _, service):
        async with await connect(server.url, user=server.user, password=server.password) as nats:
            await provision(nats, 8, 1)
            await asyncio.to_thread(service.start)
            for period in (new, mixed):
                await record(nats, period.start, texts[period.start : period.stop])
            for name, rules, period in (
                ("One rule on an argument", ONE_RULE, new),
                ("The starter rules, with every other command a repeat", starter, mixed),
                ("The starter rules, with no command twice", starter, new),
            ):
                runs = [await run(nats, service, rules, period) for _ in range(2)]
                rates = [each.entries / each.seconds for each in runs]
                by_cpu = {"For a second of CPU": [each.entries / each.cpu_seconds for each in runs]}
                yield figure(name, rates, "entries/s", at_least(10_000), by_cpu)
            whole, tenth = runs[-1], await run(nats, service, starter, range(calls // TENFOLD))
    yield figure("Memory of its process", whole.mebibytes, "MiB")
    yield figure("Another request to the service meanwhile", whole.waits, "ms")
    yield growth("Time", tenth.seconds, whole.seconds)
    yield growth("Memory", tenth.mebibytes, whole.mebibytes)
