"""How fast a backtest goes, and what it costs the record service that runs it.

The record is that of `benchmarks.record`: shell calls, each with its result.
"""

import asyncio
import statistics
import time

import psutil
from nats import connect

from benchmarks import record
from perdure_bus import rpc
from perdure_cli.stack.nats import Nats
from perdure_cli.stack.postgres import Postgres
from perdure_cli.stack.services import Service
from perdure_contracts import backtests, limits, record_api
from perdure_contracts.policy_api import RuleFile
from perdure_gate.starter import STARTER_RULES

DRAFTS = {
    "one rule on an argument": "rules: [{id: a, when: 'args.order.endsWith(\"7x\")', action: ask}]",
    "the starter rules": STARTER_RULES.decode(),
}


async def measure(server: Nats, postgres: Postgres, service: Service, size: int) -> None:
    async with await connect(server.url, user=server.user, password=server.password) as nats:

        async def probe(waits: list[float]) -> None:
            while True:
                began = time.monotonic()
                await rpc.ask(nats, record_api.SHOW, record_api.EntryIndex(index=0))
                waits.append(time.monotonic() - began)
                await asyncio.sleep(0.1)

        await record.fill(nats, size // 2)
        await asyncio.to_thread(service.start)
        await record.take_in(nats, size // 2 * 2, [])
        assert service.process
        process, timeout = psutil.Process(service.process.pid), limits.SLOW_REQUEST_SECONDS
        for name, text in DRAFTS.items():
            order = backtests.Order(file=RuleFile(name=name, text=text))
            page = await rpc.ask(nats, backtests.BEGIN, order, timeout=timeout)
            (worker,), waits, memory = process.children(), list[float](), 0
            began, spent = time.monotonic(), record.cpu_seconds(service)
            probing = asyncio.create_task(probe(waits))
            while page.cursor:
                memory = max(memory, worker.memory_info().rss)
                at = backtests.Cursor(cursor=page.cursor)
                page = await rpc.ask(nats, backtests.NEXT, at, executor=at.replica, timeout=timeout)
            seconds = time.monotonic() - began
            probing.cancel()
            await asyncio.to_thread(worker.wait)
            print(
                f"{name}: {page.read / seconds:,.0f} entries/s, and "
                f"{page.read / (record.cpu_seconds(service) - spent):,.0f} for a second of CPU; "
                f"{memory // limits.MIB} MiB; other requests took "
                f"{statistics.median(waits) * 1000:.0f} ms, and at most {max(waits) * 1000:.0f}"
            )


if __name__ == "__main__":
    record.main(measure, __doc__, 200_000)
