import asyncio
import itertools

import httpx

from perdure_contracts import limits
from tests.support.waiting import eventually


async def test_a_full_backlog_refuses_the_busy_agent_and_nobody_else(stack, remote, outside):
    busy = remote.agent("town/Citizen", "overloaded")
    outside.hold("work")
    await busy.begin("await report(port, 'work')", outside.port)
    await outside.seen("work")
    headers = {"Authorization": f"Bearer {stack.token}", "Prefer": "respond-async"}
    async with httpx.AsyncClient(base_url=stack.url, headers=headers, timeout=60) as http:
        for accepted in itertools.count():
            path = "/v1/apps/town/agents/Citizen/overloaded/invoke/keep"
            response = await http.post(path, json={"value": accepted})
            if response.status_code != 202:
                break
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    assert accepted < 50
    assert await remote.agent("town/Citizen").call("keep", value=1) == [1]

    # Another agent waits for room out of memory, and the client by trying again.
    caller = remote.agent("town/Citizen")
    await caller.begin("await other('Citizen/overloaded').keep('from an agent')")
    assert (await caller.logged("wait"))[0]["accepted"] is False
    patient = asyncio.ensure_future(busy.call("keep", value="from a client"))
    outside.release()
    await patient
    await caller.logged("finish")
    kept = await busy.call("look")
    assert kept[:accepted] == list(range(accepted))
    assert sorted(kept[accepted:]) == ["from a client", "from an agent"]


async def test_one_agents_calls_leave_threads_for_its_neighbour(remote, outside):
    greedy, neighbour = remote.agent("town/Citizen"), remote.agent("town/Citizen")
    calls = limits.SHARED_WORKERS * limits.TOOL_THREADS + 1
    outside.hold("greed")
    script = f"return len(await asyncio.gather(*(report(port, 'greed') for _ in range({calls}))))"
    key = await greedy.begin(script, outside.port)
    await outside.seen("greed", times=limits.RUNNING_TOOLS)
    assert await neighbour.run("return await report(port, 'modest')", outside.port) == 1
    assert len(outside.keys("greed")) == limits.RUNNING_TOOLS
    outside.release()
    assert await greedy.result(key) == calls


async def test_an_agent_that_computes_for_long_moves_out_of_the_shared_worker(remote):
    hog, neighbour = remote.agent("town/Citizen"), remote.agent("town/Citizen")
    # Agents in one worker share their module.
    await neighbour.run("other.marked = True")
    in_shared_worker = "hasattr(other, 'marked')"
    assert await hog.call("look", expression=in_shared_worker)

    async def has_moved():
        await hog.run("sum(range(30_000_000))")
        return not await hog.call("look", expression=in_shared_worker)

    await eventually(has_moved)
    assert await neighbour.call("look", expression=in_shared_worker)
