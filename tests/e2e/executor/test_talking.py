import asyncio
import os
import signal

import pytest

from tests.support.apps import APPS, Remote

REPORT = "tool(?component/report) @ ?agent : invoke : *"


async def test_calls_between_agents_on_two_executors_happen_exactly_once_through_kills(new_stack):
    stack = new_stack(executors=2)
    stack.cli("deploy", APPS / "town")
    async with Remote.of(stack) as remote:
        callers = [remote.agent("town/Citizen") for _ in range(6)]
        sinks = [remote.agent("town/Diarist") for _ in range(4)]
        script = f"""
            for n in range(60):
                sink = other({[sink.id for sink in sinks]}[n % 4])
                value = [self.name, n]
                await (sink.keep(value) if n % 3 else perdure.send(sink.keep, value))
        """
        keys = [await caller.begin(script) for caller in callers]
        for progress, pid in zip((5, 25), stack.pids("executor"), strict=True):
            await callers[0].logged("end", progress)
            os.kill(pid, signal.SIGKILL)
        for caller, key in zip(callers, keys, strict=True):
            assert await caller.result(key) is None
        kept = [
            tuple(value) for sink in sinks for value in (await sink.call("keep", value=[]))[:-1]
        ]
    assert sorted(kept) == sorted((c.id.split("/")[2], n) for c in callers for n in range(60))


async def test_a_slow_callee_wakes_its_caller(remote, citizen):
    callee = remote.agent("town/Citizen")
    key = await citizen.begin(
        f"return await other({callee.id!r}).run(\"return await perdure.promise('p')\")"
    )
    (wait,) = await citizen.logged("wait")
    await citizen.reload()
    await remote.complete(callee.id, "p", b"7")
    assert await citizen.result(key) == 7
    assert wait["accepted"]
    assert len(await callee.log("invoke")) == 1


async def test_a_callees_error_and_its_other_kinds_of_method_reach_the_caller(remote, citizen):
    callee, visitor = remote.agent("town/Citizen"), remote.agent("town/Visitor")
    failed = await citizen.run(f"await other({callee.id!r}).run('1 / 0')")
    assert failed == "ToolError: ZeroDivisionError: division by zero"
    assert await citizen.run(f"return await other({citizen.id!r}).look('1 + 1')") == 2
    slow = "await asyncio.sleep(1); return 3"
    assert await citizen.run(f"return await other({visitor.id!r}).run({slow!r})") == 3
    assert await visitor.run(f"return await other({callee.id!r}).run({slow!r})") == 3


@pytest.mark.parametrize("length", [1, 2, 3])
async def test_a_cycle_of_waiting_calls_is_reported(remote, length):
    ring = [remote.agent("town/Citizen") for _ in range(length)]
    script = f"return await other({ring[0].id!r}).keep('must not run')"
    for agent in reversed(ring[1:]):
        script = f"return await other({agent.id!r}).run({script!r})"
    result = await ring[0].run(script)
    assert result.startswith("ToolError: Deadlock: These agents wait for each other")
    assert all(agent.id in result for agent in ring)
    assert await ring[0].call("keep", value=1) == [1]


async def test_a_cycle_through_an_ephemeral_agent_is_reported(remote, citizen):
    back = f"return await other({citizen.id!r}).keep(1)"
    result = await citizen.run(f"return await other('Visitor/v').run({back!r})")
    assert result.startswith("ToolError: Deadlock")


async def test_two_agents_that_call_each_other_at_once_lose_one_call(remote):
    pair = [remote.agent("town/Citizen") for _ in range(2)]
    keys = [
        await agent.begin(f"await perdure.promise('go'); return await other({peer.id!r}).keep(1)")
        for agent, peer in (pair, pair[::-1])
    ]
    await asyncio.gather(*(remote.complete(agent.id, "go", b"1") for agent in pair))
    results = [await agent.result(key) for agent, key in zip(pair, keys, strict=True)]
    assert sorted(str(result)[:19] for result in results) == ["ToolError: Deadlock", "[1]"]


async def test_a_card_can_be_passed_on_only_narrower_and_is_revoked_down_the_line(
    remote, citizen, outside
):
    first, second = remote.agent("town/Apprentice"), remote.agent("town/Apprentice")
    use = "return await report(port, 'used')"

    def passing(to, grant):
        return f"return await other({to.id!r}, card=[{grant!r}]).keep(1)"

    assert (await first.run(passing(second, REPORT))).startswith("Denied: ")
    assert (await citizen.run(passing(first, REPORT.replace("report", "*")))).startswith("Denied: ")
    assert await citizen.run(passing(first, REPORT)) == [1]
    assert await first.run(passing(second, REPORT)) == [1]
    assert await second.run(use, outside.port) == 1

    await remote.revoke(citizen.id, "initial")
    for agent in (citizen, first, second):
        await agent.logged("revoke")
        await agent.reload()
        assert (await agent.run(use, outside.port)).startswith("Denied: ")


async def test_files_replay_under_the_cards_of_their_time(remote):
    agent = remote.agent("town/Apprentice")
    write = """
        try:
            with perdure.path("/data/f").open("a") as file:
                self.kept.append(file.write("x"))
        except PermissionError:
            self.kept.append("denied")
    """
    await agent.run(write)
    grant = "filesystem(?agent) @ ?agent : * : /data/**"
    card = await remote.grant(agent.id, {"lowerBound": {"positive": [grant]}})
    await agent.run(write)
    await remote.revoke(agent.id, card)
    await agent.run(write)
    await agent.reload()
    assert await agent.call("look") == ["denied", 1, "denied"]
    assert await agent.read("/data/f") == "x"


async def test_a_call_that_a_revocation_stops_after_an_attempt_is_unknown(remote, citizen, outside):
    outside.hold("maybe")
    key = await citizen.begin("await report(port, 'maybe')", outside.port)
    await outside.seen("maybe")
    await remote.revoke(citizen.id, "initial")
    await citizen.reload()
    assert (await citizen.result(key)).startswith("OutcomeUnknown: ")
    assert len(outside.keys("maybe")) == 1
