import asyncio
import importlib.metadata

import pytest

import perdure
from tests.support.apps import assert_each_start_has_one_end, unique

REPORT = "return await report(port, 'same')"


def fork_of(agent, name):
    return agent.api.agent(agent.id.rpartition("/")[0], name)


async def test_an_interrupted_agent_queues_work_and_runs_nothing_until_it_is_resumed(
    remote, citizen, outside
):
    outside.hold("same")
    key = await citizen.begin(REPORT, outside.port)
    await outside.seen("same")
    await remote.interrupt(citizen.id)
    outside.release()
    queued = await citizen.send("keep", value=1)
    assert await citizen.status() == "interrupted"
    assert await citizen.call("look") == []
    assert await citizen.log("end", "finish") == []
    await remote.resume(citizen.id)
    assert [await citizen.result(key), await citizen.result(queued)] == [2, [1]]
    assert len(set(outside.keys("same"))) == 1


@pytest.mark.parametrize("agent_type", ["Citizen", "Diarist"])
async def test_a_new_agent_of_a_deleted_ones_name_shares_nothing_with_it(
    remote, outside, agent_type
):
    agent = remote.agent(f"town/{agent_type}")
    for _ in range(2):
        await agent.run(REPORT, outside.port, key="k")
        assert await agent.call("keep", value=1) == [1]
        await agent.call("keep", value=2)
        await agent.reload()
        assert await agent.call("look") == [1, 2]
        await remote.delete_agent(agent.id)
    assert len(set(outside.keys("same"))) == 2
    with pytest.raises(perdure.RequestError):
        await agent.result("k")


@pytest.mark.parametrize("agent_type", ["Citizen", "Diarist"])
async def test_a_revert_undoes_invocations_and_their_keys_by_appending(remote, agent_type):
    agent = remote.agent(f"town/{agent_type}")
    for value in range(7):
        await agent.call("keep", key=f"k{value}", value=value)
    before = await agent.log()
    await remote.revert(agent.id)
    assert await agent.call("look") == [0, 1, 2, 3, 4, 5]
    await remote.revert(agent.id, invocations=3)
    assert await agent.call("keep", key="k3", value="again") == [0, 1, 2, "again"]
    assert await agent.call("keep", key="k1", value=1) == [0, 1]
    await agent.reload()
    assert await agent.call("look") == [0, 1, 2, "again"]
    assert (await agent.log())[: len(before)] == before
    with pytest.raises(perdure.RequestError, match="only 4 invocations"):
        await remote.revert(agent.id, invocations=9)


async def test_a_revert_frees_an_agent_that_an_invocation_has_parked(remote, citizen):
    await citizen.call("keep", value=1)
    with pytest.raises(perdure.RequestError, match="perdure agent revert"):
        await citizen.run("self.kept.append('half'); __import__('os')._exit(1)")
    assert await citizen.call("look") == [1]
    await remote.revert(citizen.id)
    assert await citizen.call("keep", value=2) == [1, 2]


async def test_a_call_at_the_same_position_after_a_revert_or_a_fork_has_a_new_key_that_lasts(
    remote, citizen, outside, kill_executor
):
    key = await citizen.begin(REPORT, outside.port)
    await citizen.result(key)
    (start,) = await citizen.log("start")
    outside.hold("same")
    await remote.fork(citizen.id, name := unique(), to=start["index"])
    await remote.revert(citizen.id, to=start["index"])
    await outside.seen("same", times=3)
    await kill_executor()
    await outside.seen("same", times=5)
    outside.release()
    for agent in (citizen, fork_of(citizen, name)):
        assert await agent.result(key) in (4, 5)
        assert_each_start_has_one_end(await agent.log())
    assert len(set(outside.keys("same"))) == 3


async def test_a_fork_never_sends_an_inherited_call_again(remote, citizen, outside):
    outside.hold("same")
    key = await citizen.begin(REPORT, outside.port)
    await citizen.send("keep", value="queued")
    await outside.seen("same")
    await remote.fork(citizen.id, name := unique())
    assert (await fork_of(citizen, name).result(key)).startswith("OutcomeUnknown: ")
    assert await fork_of(citizen, name).call("look") == []
    assert len(outside.keys("same")) == 1


@pytest.mark.parametrize("agent_type", ["Citizen", "Diarist"])
async def test_a_fork_has_its_sources_state_and_files_and_then_goes_its_own_way(remote, agent_type):
    source = remote.agent(f"town/{agent_type}")
    await source.run("perdure.path('f').write_text('x')")
    for _ in range(2):
        await source.run("self.kept.append(str(uuid.uuid4()))")
    await remote.fork(source.id, child := unique())
    await fork_of(source, child).call("keep", value="child")
    await remote.fork(fork_of(source, child).id, grandchild := unique())
    kept = await source.call("look")
    assert await fork_of(source, grandchild).call("look") == [*kept, "child"]
    assert await fork_of(source, grandchild).read("f") == "x"
    draws = {
        await fork_of(source, name).run("return random.random()") for name in (child, grandchild)
    }
    assert len(draws) == 2
    await remote.revert(fork_of(source, child).id, invocations=2)
    assert await fork_of(source, child).call("look") == kept
    with pytest.raises(perdure.RequestError, match="exists already"):
        await remote.fork(source.id, child)


VERSIONED = """
    import perdure

    @perdure.tool
    async def step(amount: int) -> int:
        return amount

    @perdure.agent
    class Counter:
        def __init__(self) -> None:
            self.total = 0
            {extra}

        async def add(self, wait: bool = False) -> int:
            self.total += await step({amount})
            return (await perdure.promise("p") if wait else 0) + self.total

        @perdure.read_only
        async def about(self) -> list:
            return [{version}, self.total, getattr(self, "extra", None)]
"""
MANIFEST = "agents: {Counter: {tools: {step: {}}}}"


@pytest.fixture
async def counter(remote):
    """An agent on version 1, and a way to deploy others."""
    app = unique("app")

    def deploy(version, amount=1, extra=""):
        code = VERSIONED.format(version=version, amount=amount, extra=extra)
        return remote.deploy_code(code, MANIFEST, app)

    await deploy(1)
    agent = remote.agent(f"{app}/Counter")
    await agent.call("add")
    return agent, deploy


async def test_an_update_by_replay_moves_an_agent_in_the_middle_of_an_invocation(remote, counter):
    agent, deploy = counter
    key = await agent.send("add", wait=True)
    await agent.logged("sleep")
    await deploy(2)
    await remote.update(agent.id, dry_run=True)
    assert await agent.call("about") == [1, 2, None]
    await remote.update(agent.id)
    await remote.complete(agent.id, "p", b"10")
    assert await agent.result(key) == 12
    await agent.reload()
    assert await agent.call("about") == [2, 2, None]


async def test_code_that_would_diverge_is_refused_by_replay_and_taken_through_a_snapshot(
    remote, counter
):
    agent, deploy = counter
    await deploy(2, amount=5, extra="self.extra = 'new'")
    before = await agent.log()
    with pytest.raises(perdure.RequestError, match=r'(?s)is unchanged.*"amount":1.*"amount":5'):
        await remote.update(agent.id)
    assert await agent.log() == before
    assert await agent.call("about") == [1, 1, None]
    await remote.update(agent.id, how="snapshot")
    assert await agent.call("add") == 6
    await agent.reload()
    assert await agent.call("about") == [2, 6, "new"]
    await remote.revert(agent.id, invocations=2)
    assert await agent.call("about") == [1, 0, None]


async def test_an_update_to_code_that_crashes_leaves_the_agent_as_it_was(remote, counter):
    agent, deploy = counter
    await deploy(2, extra="__import__('os')._exit(9)")
    for how in ("replay", "snapshot"):
        with pytest.raises(perdure.RequestError, match=r"is unchanged\. Its worker exited"):
            await remote.update(agent.id, how=how)
    assert await agent.call("add") == 2


async def test_a_revision_notes_the_versions_of_its_packages(remote):
    app = await remote.deploy_code(
        VERSIONED.format(version=1, amount=1, extra="") + "    import yaml"
    )
    (deployed,) = (each for each in await remote.apps() if each["app"] == app)
    assert deployed["packages"]["PyYAML"] == importlib.metadata.version("PyYAML")


@pytest.mark.parametrize("cut_off", ["delete_agent", "revert"])
async def test_whoever_waits_for_an_invocation_that_is_cut_off_does_not_start_it_again(
    remote, citizen, outside, cut_off
):
    script = "await report(port, 'paid'); await perdure.promise('never')"
    waiting = asyncio.create_task(citizen.run(script, outside.port))
    await outside.seen("paid")
    await getattr(remote, cut_off)(citizen.id)
    with pytest.raises(perdure.InvocationFailed, match="before the invocation finished"):
        await waiting
    assert len(outside.keys("paid")) == 1


async def test_a_fork_goes_on_waiting_for_a_promise(remote, citizen):
    key = await citizen.begin("return await perdure.promise('go')")
    await citizen.logged("sleep")
    await remote.fork(citizen.id, name := unique())
    for agent, value in ((fork_of(citizen, name), 1), (citizen, 2)):
        await remote.complete(agent.id, "go", b"%d" % value)
        assert await agent.result(key) == value
        await agent.reload()
        assert await agent.call("keep", value=0) == [0]


async def test_a_revert_does_not_run_a_past_schedule_again(remote, citizen):
    await citizen.run(
        f"await perdure.send_at(datetime.timedelta(seconds=1), other({citizen.id!r}).keep, 1)"
    )
    await citizen.logged("finish", 2)
    await remote.revert(citizen.id)
    assert await citizen.call("keep", value=2) == [2]


async def test_an_update_by_replay_gives_a_snapshot_the_new_constructors_attributes(remote):
    app, code = (
        unique("app"),
        VERSIONED.replace("@perdure.agent", "@perdure.agent(snapshot=perdure.Snapshot.every(1))"),
    )
    await remote.deploy_code(code.format(version=1, amount=1, extra=""), MANIFEST, app)
    agent = remote.agent(f"{app}/Counter")
    await agent.call("add")
    await agent.logged("snapshot")
    extra = "self.extra = __import__('random').random()"
    await remote.deploy_code(code.format(version=2, amount=1, extra=extra), MANIFEST, app)
    await remote.update(agent.id)
    version, total, drawn = await agent.call("about")
    assert (version, total, type(drawn)) == (2, 1, float)
    await agent.reload()
    assert await agent.call("about") == [2, 1, drawn]
