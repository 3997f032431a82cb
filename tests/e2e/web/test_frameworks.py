import contextlib
import json
from pathlib import Path

import pytest

import perdure
from perdure_cli.app_folder import read_app
from perdure_gate.bundles import pack, unpack
from tests.support.apps import APPS, assert_each_start_has_one_end
from tests.support.websites import as_json, run_site, scripted_model, step_of, tool_results

EXAMPLE = Path(__file__).parents[3] / "examples" / "support"
KEY = "sk-scripted-0123456789"
SCRIPT = scripted_model(
    [("add", {"a": 2, "b": 3}), ("shout", {"text": "Hi"}), ("whisper", {"text": "Hi"})],
    [("launch", {})],
    "All done.",
)


@pytest.fixture(scope="module", autouse=True)
def _thinkers(stack):
    stack.cli("deploy", APPS / "thinkers")
    stack.cli("secret", "set", "model", "--host", "127.0.0.1", input=f"{KEY}\n")


@pytest.fixture
def thinker(remote):
    return remote.agent("thinkers/Thinker")


async def test_frameworks_that_are_killed_in_mid_run_repeat_no_finished_call(
    remote, kill_executor, subtests
):
    runs = {}
    async with contextlib.AsyncExitStack() as sites:
        for method in ("pydantic_ai", "agents_sdk"):
            for stream in (False, True):
                model = await sites.enter_async_context(run_site(SCRIPT))
                model.hold = lambda visit: step_of(visit) == 2
                agent = remote.agent("thinkers/Thinker")
                key = await agent.send(method, url=model.url, stream=stream)
                runs[method, stream] = model, agent, key
                await model.holding()
        await kill_executor()
        for (method, stream), (model, agent, key) in runs.items():
            with subtests.test(method, stream=stream):
                await model.holding(2)
                model.release()
                assert await agent.result(key) == "All done."
                await check_run(model, agent)


async def check_run(model, agent):
    assert [step_of(visit) for visit in model.visits] == [0, 1, 2, 2]
    interrupted, repeated = model.visits[2:]
    assert repeated.body == interrupted.body
    assert repeated.headers["idempotency-key"] == interrupted.headers["idempotency-key"]
    assert repeated.headers["authorization"] == f"Bearer {KEY}"
    *results, denial = tool_results(repeated)
    assert results == ["5", "HI", "hi"]
    assert "Denied: " in denial
    assert "may not call the tool" in denial
    log = await agent.log()
    assert_each_start_has_one_end(log)
    tools = sorted(entry["tool"] for entry in log if entry["kind"] == "start")
    assert tools == ["add", "http", "http", "http", "launch", "shout"]
    kinds = [entry["kind"] for entry in log]
    assert (kinds.count("attempt"), kinds.count("denial"), kinds.count("crash")) == (1, 0, 0)


async def test_a_run_in_a_warm_worker_replays_the_same_in_a_cold_one(
    remote, thinker, kill_executor
):
    async with run_site(SCRIPT) as model:
        for agent in (remote.agent("thinkers/Thinker"), thinker):
            await agent.call("pydantic_ai", url=model.url)
            await agent.call("agents_sdk", url=model.url)
        drawn = await thinker.call("recall")
        await kill_executor()
        assert await thinker.call("recall") == drawn
        assert (len(drawn), len(model.visits)) == (2, 12)


async def test_a_tool_can_ask_pydantic_ais_model_to_try_again(thinker):
    async with run_site(scripted_model([("shout", {"text": ""})], "Sorry.")) as model:
        assert await thinker.call("pydantic_ai", url=model.url) == "Sorry."
        assert "Give me some text." in tool_results(model.visits[1])[0]


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
async def test_an_sdk_retries_by_itself_and_lets_a_denial_through_at_once(thinker, sdk):
    def busy_at_first(visit):
        if len(model.visits) == 1:
            return as_json({}, 503, [("Retry-After-Ms", "10")])
        if sdk == "openai":
            return scripted_model("Hello.")(visit)
        return as_json({"type": "message", "content": [{"type": "text", "text": "Hello."}]})

    async with run_site(busy_at_first) as model:
        assert await thinker.call("directly", sdk=sdk, url=model.url) == "Hello."
        assert KEY in json.dumps(model.visits[1].headers)
        refused = await thinker.call("directly", sdk=sdk, url=f"http://localhost:{model.port}")
    assert f'"network(?agent) @ ?agent : connect : localhost:{model.port}"' in refused
    assert [end["outcome"] for end in await thinker.log("end")] == ["ok", "ok", "denied"]


async def test_the_example_refunds_within_its_limit_and_tells_the_model_of_a_denial(remote):
    script = scripted_model(
        [("look_up_order", {"order": "A-17"})],
        [("refund", {"order": "A-17", "amount": 40})],
        "Refunded.",
        [("refund", {"order": "B-52", "amount": 900})],
        "A colleague will call you.",
    )
    async with run_site(script) as model:
        files = unpack(read_app(EXAMPLE))
        manifest = files["perdure.yaml"].decode().replace("https://api.openai.com", model.url)
        manifest = manifest.replace("api.openai.com:443", model.host)
        assert "openai.com" not in manifest
        await remote.deploy(pack(files | {"perdure.yaml": manifest.encode()}))
        await remote.set_secret("openai", KEY, [model.host])
        customer = remote.agent("support/Support")
        assert await customer.call("chat", message="A-17 came broken.") == "Refunded."
        assert await customer.call("chat", message="B-52 too.") == "A colleague will call you."
    order, refunded, denied = tool_results(model.visits[-1])
    assert json.loads(order) == {"item": "teapot", "price": 40}
    assert refunded.startswith("Refunded 40 for A-17")
    assert "A refund of more than 100 needs a person." in denied


async def test_a_tool_that_the_framework_would_call_directly_is_not_deployed(remote):
    code = """
        import perdure, pydantic_ai

        brain = pydantic_ai.Agent("test")

        @perdure.tool
        @brain.tool_plain
        async def water(litres: int) -> None: ...
    """
    with pytest.raises(perdure.RequestError, match="directly above `def`"):
        await remote.deploy_code(code)
