import asyncio
import shutil
from datetime import date

import pytest

import perdure
from perdure._api import Api
from perdure_contracts import limits
from tests.e2e.gateway.mirror_app.mirror import Mirror, Visit
from tests.e2e.gateway.mirroring import AWKWARD_NAMES, MIRROR_APP, fresh_name, with_mirror
from tests.support.waiting import eventually


@pytest.fixture
async def client(stack, monkeypatch):
    monkeypatch.setenv("PERDURE_HOME", str(with_mirror(stack).home))
    async with perdure.connect() as client:
        yield client


@pytest.fixture
async def api(client):
    async with Api() as api:
        yield api


async def test_a_stand_in_takes_and_returns_the_classs_own_types(client):
    visit = await client.agent(Mirror, fresh_name()).invite(Visit(day=date(2026, 1, 2)), more=2)
    assert visit == Visit(day=date(2026, 1, 2), guests=3)


async def test_a_stand_in_refuses_what_the_class_would(client):
    mirror = client.agent(Mirror, fresh_name(), app="mirror")
    with pytest.raises(AttributeError, match='Did you mean "count"'):
        mirror.cuont()
    with pytest.raises(ValueError, match="too many positional arguments"):
        await mirror.count(1, 2)


@pytest.mark.parametrize("key", ["order-17", ' "заказ" 100% '])
async def test_one_key_is_one_invocation_however_it_is_sent(client, stack, key):
    name = fresh_name()
    agent = f"Mirror/{name}"
    assert await client.send(agent, "count", {"by": 5}, key=key) == key
    assert await client.result(agent, key) == [name, 5]
    assert await client.invoke(f"mirror/{agent}", "count", {"by": 5}, key=key) == [name, 5]
    assert await client.agent(Mirror, name, key=key).count(5) == (name, 5)
    assert stack.cli("invoke", agent, "count", '{ "by": 5 }', "--key", key).stdout.endswith("5]\n")


async def test_awkward_names_each_reach_an_agent_of_their_own(client, api):
    for name in AWKWARD_NAMES:
        assert await client.invoke(f"Mirror/{name}", "count") == [name, 1]
        assert (await api.check_chain(f"mirror/Mirror/{name}"))["ok"]

    async def all_are_listed():
        listed = {each["agent"] async for each in api.agents(app="mirror")}
        assert listed >= {f"mirror/Mirror/{name}" for name in AWKWARD_NAMES}
        return True

    await eventually(all_are_listed)


async def test_a_method_that_raises_fails_its_invocation(client):
    with pytest.raises(perdure.InvocationFailed, match="ValueError: no") as caught:
        await client.agent(Mirror, fresh_name()).crack("no")
    assert "mirror.py" in caught.value.traceback


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (("Mirorr/a", "count"), 'Did you mean "Mirror"'),
        (("mirror/a", "count"), 'Did you mean "Mirror"'),
        (("Mirror", "count"), "Write Type/name"),
        (("Mirror/..", "count"), "cannot name an agent"),
        (("Mirror/\udcff", "count"), "cannot name an agent"),
        (("Mirror/a", "../resume"), "not a method's name"),
        (("Mirror/a", "echo", {"value": object()}), "cannot be sent"),
        (("Mirror/a", "echo", {"value": float("nan")}), "not JSON"),
    ],
)
async def test_a_wrong_call_says_what_to_write(client, call, words):
    with pytest.raises(perdure.RequestError, match=words):
        await client.invoke(*call)


async def test_an_empty_key_is_refused(client):
    with pytest.raises(perdure.RequestError, match="idempotency key"):
        await client.invoke("Mirror/a", "count", key="")


async def test_an_unknown_key_has_no_result(client):
    with pytest.raises(perdure.RequestError) as caught:
        await client.result(f"Mirror/{fresh_name()}", "never-sent")
    assert caught.value.code == "not-found"


async def test_a_type_that_two_apps_have_needs_its_app(client, stack, tmp_path):
    for app in ("twin-a", "twin-b"):
        folder = shutil.copytree(MIRROR_APP, tmp_path / app)
        (folder / "perdure.yaml").write_text(f"app: {app}\nmodules: [mirror]\n")
        source = (folder / "mirror.py").read_text()
        (folder / "mirror.py").write_text(source.replace("class Mirror", "class TwinMirror"))
        stack.cli("deploy", folder)
    with pytest.raises(perdure.RequestError, match="twin-a/TwinMirror/NAME or twin-b/TwinMirror/"):
        await client.invoke("TwinMirror/x", "count")
    assert await client.invoke("twin-a/TwinMirror/x", "count") == ["x", 1]
    assert await client.invoke("twin-b/TwinMirror/x", "count") == ["x", 1]


async def test_logs_and_lists_are_read_to_their_last_page(client, api, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_ITEMS", 2)
    stem = fresh_name()
    await asyncio.gather(
        *(client.invoke(f"Mirror/{stem}{n}", "chatter", {"lines": 5}) for n in range(5))
    )

    log = [entry async for entry in api.oplog(f"Mirror/{stem}0")]
    assert [entry["index"] for entry in log] == list(range(len(log)))
    assert log[-1]["kind"] == "finish"

    async def all_are_found():
        agents = [each async for each in api.agents(name=stem)]
        hits = [each async for each in api.search(agent=f"mirror/Mirror/{stem}0", kind="start")]
        return len(agents) == len(hits) == 5

    await eventually(all_are_found)


async def test_a_call_outlives_the_whole_stack(new_stack, monkeypatch):
    stack = with_mirror(new_stack())
    monkeypatch.setenv("PERDURE_HOME", str(stack.home))
    async with perdure.connect() as client:
        key = await client.send("Mirror/m", "shine", {"text": "a", "seconds": 5})
        await asyncio.to_thread(stack.down)
        waiting = asyncio.create_task(client.result("Mirror/m", key))
        await asyncio.to_thread(stack.up)
        assert await waiting == "A"
