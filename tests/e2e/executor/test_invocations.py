import asyncio

import pytest

import perdure
from tests.support.apps import unique


async def test_invocations_run_one_at_a_time_in_the_order_accepted(worker, outside):
    outside.hold("first")
    await worker.send("use", tool="report", args={"port": outside.port, "what": "first"})
    keys = [await worker.send("keep", value=number) for number in range(5)]
    await outside.seen("first")
    assert len(await worker.log("begin")) == 1
    outside.release()
    assert await worker.result(keys[-1]) == [0, 1, 2, 3, 4]


async def test_callers_with_one_key_share_one_invocation(worker):
    results = await asyncio.gather(*(worker.call("keep", key="k", value=1) for _ in range(8)))
    assert results == [[1]] * 8
    assert len(await worker.log("invoke")) == 1


async def test_a_key_cannot_be_reused_with_other_arguments(worker):
    await worker.call("keep", key="k", value={"a": 1, "b": 2})
    assert await worker.call("keep", key="k", value={"b": 2, "a": 1}) == [{"a": 1, "b": 2}]
    with pytest.raises(perdure.RequestError, match="already used"):
        await worker.call("keep", key="k", value=2)


@pytest.mark.parametrize(
    ("agent_type", "method", "args", "said"),
    [
        ("Wroker", "recall", {}, 'Did you mean "Worker"'),
        ("Worker", "recal", {}, 'Did you mean "recall"'),
        ("Worker", "nap", {"seconds": "long"}, "seconds: Input should be a valid number"),
        ("Worker", "nap", {"second": 1}, 'Did you mean "seconds"'),
    ],
)
async def test_a_bad_request_is_refused_before_anything_is_logged(
    remote, agent_type, method, args, said
):
    agent = remote.agent(f"workshop/{agent_type}")
    with pytest.raises(perdure.RequestError, match=said):
        await agent.call(method, **args)
    with pytest.raises(perdure.RequestError) as refused:
        await agent.log()
    assert refused.value.code == "not-found"


async def test_an_exception_fails_its_invocation_and_not_the_agent(worker):
    await worker.call("keep", value="safe")
    with pytest.raises(perdure.InvocationFailed, match="ZeroDivisionError") as failed:
        await worker.call("evaluate", expression="1 / 0")
    assert "workshop.py" in failed.value.traceback
    assert "_hosting" not in failed.value.traceback
    assert await worker.call("recall") == ["safe"]


async def test_waiting_for_what_can_never_happen_is_an_error(worker):
    with pytest.raises(perdure.InvocationFailed, match="Deadlock"):
        await worker.call("evaluate", expression="asyncio.Event().wait()")


async def test_agents_that_share_a_worker_see_only_their_own_environment(remote):
    for agent in (remote.agent("workshop/Worker"), remote.agent("workshop/Worker")):
        env = await agent.call("evaluate", expression="dict(os.environ)")
        assert env.pop("PERDURE_REVISION")
        assert env == {
            "COLOUR": "blue",
            "PERDURE_AGENT_ID": agent.id,
            "PERDURE_AGENT_TYPE": "Worker",
            "PERDURE_APP": "workshop",
        }


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("__import__('subprocess').run(['true'])", "may not start a process"),
        ("__import__('threading').Thread(target=print).start()", "may not start a thread"),
        ("asyncio.open_connection('127.0.0.1', 9)", "may not use the network"),
        ("__import__('socket').create_connection(('127.0.0.1', 9))", "may not use the network"),
    ],
)
async def test_an_effect_that_would_go_unrecorded_says_what_to_write(worker, expression, said):
    error = await worker.call("evaluate", expression=expression)
    assert said in error
    assert "@perdure.tool" in error


async def test_an_agent_stays_on_the_revision_it_began_with(remote):
    code = """
        import perdure

        @perdure.agent
        class Versioned:
            async def version(self) -> int:
                return %d
    """
    app = await remote.deploy_code(code % 1)
    old = remote.agent(f"{app}/Versioned")
    assert await old.call("version") == 1
    await remote.deploy_code(code % 2, app=app)
    assert await old.call("version") == 1
    assert await remote.agent(f"{app}/Versioned").call("version") == 2


async def test_a_module_may_read_at_its_top_what_every_agent_type_is_given(remote):
    code = """
        import os, perdure
        REGION = os.environ["REGION"]

        @perdure.agent
        class Local:
            async def region(self) -> str:
                return REGION
    """
    app = await remote.deploy_code(code, "agents: {Local: {env: {REGION: north}}}")
    assert await remote.agent(f"{app}/Local").call("region") == "north"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import no_such_package", "executor's Python environment"),
        ("import os; os.environ['OPENAI_API_KEY']", "none of your shell's variables"),
        ("def broken(:", 'File "main.py", line 1'),
        ("import perdure", "has no agents"),
        ("import os; os._exit(3)", "exited with status 3"),
        (
            "import perdure, socket\n@perdure.agent\nclass A:\n"
            "  async def m(self, s: socket.socket): ...",
            "annotations of A.m",
        ),
    ],
)
async def test_code_that_cannot_run_is_not_deployed(remote, code, said):
    app = unique("app")
    with pytest.raises(perdure.RequestError, match=said):
        await remote.deploy_code(code, app=app)
    assert app not in [each["app"] for each in await remote.apps()]


async def test_a_blocking_sleep_moves_the_agents_clock(citizen):
    script = """
        deadline = time.time() + 0.05
        while time.time() < deadline:
            await asyncio.to_thread(time.sleep, 0.02)
            self.kept.append("slept")
    """
    await citizen.run(script)
    await citizen.reload()
    assert await citizen.call("look") == ["slept"] * 3


async def test_a_value_that_is_nested_too_deeply_fails_its_invocation(citizen):
    with pytest.raises(perdure.InvocationFailed, match="BadValue"):
        await citizen.run("value = []\nfor _ in range(220): value = [value]\nreturn value")


async def test_a_list_in_the_class_body_is_not_shared_between_agents(remote):
    app = await remote.deploy_code("""
        import perdure

        @perdure.agent
        class Lister:
            items: dict[str, list[int]] = {"all": []}

            async def add(self, item: int) -> list[int]:
                self.items["all"].append(item)
                return self.items["all"]
    """)
    first, second = remote.agent(f"{app}/Lister"), remote.agent(f"{app}/Lister")
    assert [await first.call("add", item=1), await second.call("add", item=2)] == [[1], [2]]
    await first.reload()
    assert await first.call("add", item=3) == [1, 3]
