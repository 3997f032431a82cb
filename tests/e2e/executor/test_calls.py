import pytest

from tests.support.apps import assert_each_start_has_one_end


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


async def test_a_plain_tool_that_blocks_holds_up_nobody_else(remote, worker, outside):
    outside.hold("blocked")
    args = {"port": outside.port, "what": "blocked"}
    key = await worker.send("use", tool="report_blocking", args=args)
    await outside.seen("blocked")
    neighbour = remote.agent("workshop/Worker")
    # Longer than the time after which a silent worker is killed.
    await neighbour.call("nap", seconds=3)
    assert await neighbour.call("use", tool="report", args=args | {"what": "free"}) == "FREE"
    outside.release()
    assert await worker.result(key) == 1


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
