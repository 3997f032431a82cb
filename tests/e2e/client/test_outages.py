import asyncio
import os
import signal

import perdure
from tests.e2e.gateway.mirroring import with_desk
from tests.support.waiting import until

DESK = "desk/Desk/d"


def test_progress_outlives_gateways_and_an_agent_is_shown_without_executors(new_stack):
    """One test, so that one stack serves both."""
    stack = with_desk(new_stack())

    async def follow(client, ending):
        key = await client.send(DESK, "report", {"values": [1, 2, 3], "gate": ending.name})
        reports = client.progress(DESK, key)
        first = await anext(reports)
        [gateway] = stack.pids("gateway")
        os.kill(gateway, ending)
        await asyncio.to_thread(until, lambda: gateway not in stack.pids("gateway"))
        await client.complete(DESK, ending.name, None)
        return [first.value] + [report.value async for report in reports]

    async def follow_twice():
        async with perdure.connect(stack.url, stack.token) as client:
            return [await follow(client, ending) for ending in (signal.SIGTERM, signal.SIGKILL)]

    assert asyncio.run(follow_twice()) == [[1, 2, 3]] * 2
    assert "Traceback" not in (stack.home / "logs/gateway.log").read_text()

    [executor] = stack.pids("executor")
    os.kill(executor, signal.SIGSTOP)
    try:
        shown = stack.cli("agent", "show", DESK)
    finally:
        os.kill(executor, signal.SIGCONT)
    assert shown.stdout.count(" report ") == 2
    assert "Schedules, promises and holds are left out" in shown.stderr
