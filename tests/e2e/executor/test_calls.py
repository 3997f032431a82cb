from collections import Counter

import httpx
import pytest

import perdure
from perdure_cli.stack.home import Home
from perdure_contracts import limits
from tests.support.apps import Remote, assert_each_start_has_one_end
from tests.support.waiting import eventually


async def test_middleware_runs_in_manifest_order_and_may_rewrite_both_ways(remote):
    result = await remote.agent("workshop/Layered").call("use", tool="echo", args={"value": "v"})
    assert result == "v >outer >inner <inner:Layered <outer:Layered"


async def test_a_tool_that_the_card_does_not_grant_is_denied_with_the_fix(worker):
    denial = await worker.call("use", tool="unlisted", args={})
    assert denial.startswith("Denied: Worker/")
    assert "agents.Worker.tools" in denial
    assert [end["outcome"] for end in await worker.log("end")] == ["denied"]


@pytest.mark.parametrize("agent_type", ["Worker", "Layered"])
async def test_a_tools_exception_keeps_its_type_name_and_message(remote, agent_type):
    agent = remote.agent(f"workshop/{agent_type}")
    result = await agent.call("use", tool="fail", args={"how": "raise"})
    assert result == "ToolError: NeedsArguments: 418 teapot"


async def test_a_tools_exception_is_raised_the_same_on_replay(worker):
    await worker.call("keep_outcome", tool="fail", args={"how": "raise"})
    await worker.reload()
    assert await worker.call("recall") == ["ToolError: NeedsArguments: 418 teapot"]
    assert len(await worker.log("start")) == 1


async def test_a_result_that_does_not_fit_fails_its_call(worker):
    result = await worker.call("use", tool="fail", args={"how": "return"})
    assert "The result of fail does not fit its annotation" in result


@pytest.mark.parametrize(
    ("failures", "result"), [(2, 3), (3, "ToolError: ConnectionError: failure 3")]
)
async def test_a_tool_is_retried_as_its_policy_says_under_one_key(
    worker, outside, failures, result
):
    args = {"port": outside.port, "what": "try", "failures": failures}
    assert await worker.call("use", tool="flaky", args=args) == result
    assert len(outside.keys("try")) == 3
    assert len(set(outside.keys("try"))) == 1


async def test_a_denied_call_is_not_retried(worker, outside):
    args = {"port": outside.port, "what": "x", "allowed_times": 0}
    assert await worker.call("use", tool="guarded", args=args) == "Denied: No more."
    assert [effect.what for effect in outside.effects] == ["may x"]


async def test_no_two_calls_share_an_idempotency_key(remote, outside):
    for agent in (remote.agent("workshop/Worker"), remote.agent("workshop/Worker")):
        for _ in range(2):
            await agent.call("use", tool="report", args={"port": outside.port, "what": "same"})
    assert len(set(outside.keys("same"))) == 4


@pytest.mark.parametrize("seconds", [3, pytest.param(20, marks=pytest.mark.full)])
async def test_a_plain_tool_that_blocks_holds_up_nobody_else(remote, worker, outside, seconds):
    outside.hold("blocked")
    args = {"port": outside.port, "what": "blocked"}
    key = await worker.send("use", tool="report_blocking", args=args)
    await outside.seen("blocked")
    neighbour = remote.agent("workshop/Worker")
    # Longer than the time after which a silent worker is killed.
    await neighbour.call("nap", seconds=seconds)
    assert await neighbour.call("use", tool="report", args=args | {"what": "free"}) == "FREE"
    outside.release()
    assert await worker.result(key) == 1
    assert await worker.log("attempt") == []


async def test_a_call_that_the_agent_stops_waiting_for_still_gets_its_end(worker, outside):
    outside.hold("slow")
    assert await worker.call("impatient", port=outside.port) == "gave up"
    assert [end["outcome"] for end in await worker.logged("end")] == ["cancelled"]
    assert_each_start_has_one_end(await worker.log())


async def test_large_values_go_through_the_object_store(worker, kill_executor):
    value = "é" * 1_000_000
    assert await worker.call("use", key="k", tool="echo", args={"value": value}) == value
    assert len(str(await worker.log())) < 10_000
    await kill_executor()
    assert await worker.call("use", key="k", tool="echo", args={"value": value}) == value
    assert await worker.call("recall") == []


RETRYING = """
    import asyncio, os, time, perdure

    @perdure.tool
    def write(text: str) -> str:
        with perdure.path("f").open("a") as file:
            file.write(text)
        if text == "bad":
            raise ValueError
        return perdure.idempotency_key()

    @perdure.tool(at_most_once=True)
    def charge() -> str:
        print("charged")
        raise ValueError

    @perdure.tool
    async def block() -> str:
        print("ran")
        time.sleep(3)
        return "done"

    @perdure.middleware("again")
    async def again(call, underlying):
        try:
            return await underlying(call)
        except perdure.ToolError:
            return await underlying(call.with_args(text="good") if call.args else call)

    @perdure.agent
    class Agent:
        async def use(self, tool: str, args: dict) -> str:
            try:
                return await globals()[tool](**args)
            except perdure.OutcomeUnknown:
                return "unknown"
"""
RETRYING_MANIFEST = """
    agents:
      Agent:
        tools:
          write: {filesystemAccess: allowed, middleware: [{name: again}]}
          charge: {middleware: [{name: again}]}
          block:
"""


@pytest.fixture
async def retrying(remote):
    return remote.agent(f"{await remote.deploy_code(RETRYING, RETRYING_MANIFEST)}/Agent")


async def test_middleware_that_tries_again_gets_clean_files_and_another_key(retrying):
    assert (await retrying.call("use", tool="write", args={"text": "bad"})).endswith("-1")
    assert await retrying.read("f") == "good"


async def test_middleware_cannot_run_an_at_most_once_tool_twice(retrying):
    assert await retrying.call("use", tool="charge", args={}) == "unknown"
    assert len(await retrying.log("log")) == 1


async def test_an_async_tool_that_blocks_is_not_taken_for_one_that_spins(retrying):
    assert await retrying.call("use", tool="block", args={}) == "done"
    assert len(await retrying.log("log")) == 1


@pytest.mark.full
async def test_values_of_up_to_64_mib_pass_and_a_larger_one_fails_once(new_stack):
    async with Remote.of(new_stack()) as remote:
        app = await remote.deploy_code(
            """
            import perdure

            @perdure.tool(retry=perdure.Retry(attempts=3, first_wait=0))
            async def grow(text: str, by: int) -> str:
                print("ran")
                return text + "y" * by

            @perdure.agent
            class Agent:
                async def run(self, text: str, by: int) -> str:
                    return await grow(text, by)
            """,
            "agents: {Agent: {tools: {grow: {}}}}",
        )
        agent, text = remote.agent(f"{app}/Agent"), "x" * (limits.VALUE_BYTES - 100)
        assert await agent.call("run", text=text, by=1) == text + "y"
        with pytest.raises(perdure.InvocationFailed, match="more than 64 MiB"):
            await agent.call("run", text="", by=limits.VALUE_BYTES)
        assert len(await agent.log("log")) == 2


async def test_metrics_count_steps_replays_and_the_queue(stack, citizen, outside):
    port = Home(stack.home).state().ports["executor-1"]

    def metrics():
        headers = {"Authorization": "Bearer for-metrics"}
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", headers=headers, trust_env=False).text
        samples = (line.rsplit(" ", 1) for line in text.splitlines() if line.startswith("perdure_"))
        return Counter({name: float(value) for name, value in samples})

    before = metrics()
    await citizen.run("await report(port, 'a'); await report(port, 'b')", outside.port)
    await citizen.begin("await perdure.promise('never')")
    for value in range(3):
        await citizen.send("keep", value=value)
    await eventually(lambda: metrics()["perdure_invocations_queued"] >= 3)
    gained = metrics() - before
    assert gained['perdure_steps_total{outcome="ok"}'] >= 2
    assert gained["perdure_replays_total"] >= 1
