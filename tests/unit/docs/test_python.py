"""Each Python block in the manual is run by `perdure.testing`, amid what it takes for granted."""

import contextlib
import json
import re
import shutil
import sys
from datetime import timedelta
from textwrap import indent

import httpx
import pytest

import perdure
from perdure.errors import InvocationFailed
from perdure.sandbox import Opened, Ran
from perdure.testing import App
from tests.support.manual import ROOT, blocks
from tests.support.websites import Visit, scripted_model, tool_results

SAMPLES = {
    "README.md": 1,
    "docs/agents.md": 3,
    "docs/frameworks.md": 2,
    "docs/sandbox.md": 1,
    "docs/testing.md": 3,
    "docs/waiting.md": 2,
    "docs/web.md": 1,
}
NEED_A_STACK = {"docs/http.md", "docs/tutorials/engineer.md"}
"""tests/e2e/test_engineers_tutorial.py runs these."""


def sample(page, number=0, language="python"):
    return blocks(language, page=page)[number].text


def as_method(body, result="None"):
    head = "@perdure.agent\nclass Sample:\n    async def run(self) -> object:\n"
    return f"{head}{indent(body, ' ' * 8)}        return {result}\n"


@pytest.fixture
def app_of(perdure_app, tmp_path):
    def app_of(*code, manifest=""):
        (tmp_path / "perdure.yaml").write_text(f"app: sample\nmodules: [main]\n{manifest}")
        (tmp_path / "main.py").write_text("\n".join(["import perdure", *code]))
        return perdure_app(tmp_path)

    return app_of


def test_no_block_is_left_out():
    pages = [block.page for block in blocks("python") if block.page != "CONTRIBUTING.md"]
    assert {page: pages.count(page) for page in set(pages) - NEED_A_STACK} == SAMPLES


def test_the_sdks_page_has_every_public_name():
    named = re.findall(r"`@?(\w+)[(`]", (ROOT / "docs/sdk.md").read_text())
    assert set(perdure.__all__) - set(named) == set()


async def test_the_readmes_agent_charges_once_wherever_it_is_killed(app_of):
    payments = """
class payments:
    taken = {}

    async def charge(customer, cents, key):
        payments.taken[key] = cents
        return "receipt"
"""

    async def scenario(app):
        (taken := sys.modules["main"].payments.taken).clear()
        counts = [await app.invoke("Account/ada", "buy", {"cents": cents}) for cents in (5, 7)]
        return counts, sum(taken.values())

    app = app_of(payments, sample("README.md"), manifest="agents: {Account: {tools: {charge: }}}")
    assert await app.crash_everywhere(scenario) == ([1, 2], 12)


async def test_an_agent_with_its_own_snapshot_format(app_of):
    head = """
@perdure.agent(snapshot=perdure.Snapshot.every(1))
class Notes:
    lines: list[str] = []

    async def add(self, line: str) -> list[str]:
        self.lines.append(line)
        return self.lines
"""
    app = app_of(head, indent(sample("docs/agents.md"), "    "))
    await app.invoke("Notes/a", "add", {"line": "one"})
    await app.crash("Notes/a")
    assert app.log("Notes/a")[-1]["kind"] == "snapshot"
    assert await app.invoke("Notes/a", "add", {"line": "two"}) == ["one", "two"]


async def test_the_saga_cancels_the_flight_if_there_is_no_hotel(app_of):
    tools = """
trip = "Lisbon"
@perdure.tool
def book_flight(trip: str) -> str: return "7A"
@perdure.tool
def cancel_flight(seat: str) -> None: ...
@perdure.tool
def book_hotel(trip: str) -> None: raise RuntimeError("No rooms")
"""
    manifest = "agents: {Sample: {tools: {book_flight: , cancel_flight: , book_hotel: }}}"
    app = app_of(tools, as_method(sample("docs/agents.md", 1)), manifest=manifest)
    with pytest.raises(InvocationFailed, match="No rooms"):
        await app.invoke("Sample/a", "run")
    assert [call.args for call in app.calls("cancel_flight")] == [{"seat": "7A"}]


async def test_the_middleware_refuses_a_large_refund(app_of):
    tool = "@perdure.tool\ndef refund(amount: int) -> None: ..."
    agent = as_method("await refund(100)\nawait refund(101)\n")
    tools = indent(sample("docs/agents.md", language="yaml"), "    ")
    app = app_of(tool, sample("docs/agents.md", 2), agent, manifest=f"agents:\n  Sample:\n{tools}")
    with pytest.raises(InvocationFailed, match="100 at most"):
        await app.invoke("Sample/a", "run")
    assert [call.outcome for call in app.calls()] == ["ok", "denied"]


@pytest.mark.parametrize("number", [0, 1], ids=["Pydantic AI", "Agents SDK"])
async def test_a_framework_calls_a_tool(app_of, number):
    tools = """
@perdure.tool
def look_up_order(order: str) -> str: return "teapot"
@perdure.tool
def refund(order: str) -> str: return "refunded"
"""
    script, visits = scripted_model([("refund", {"order": "A-17"})], "Done."), []

    def model(request):
        visits.append(Visit(request.method, request.url.path, {}, request.content))
        return httpx.Response(200, json=json.loads(script(visits[-1]).body))

    manifest = sample("docs/frameworks.md", language="yaml")
    app = app_of(tools, sample("docs/frameworks.md", number), manifest=manifest)
    app.fake_http(model)
    assert await app.invoke("Support/ada", "chat", {"message": "Refund it."}) == "Done."
    assert tool_results(visits[-1]) == ["refunded"]


async def test_the_sandboxes_tools_take_these_arguments(app_of):
    imports, _, body = sample("docs/sandbox.md").partition("\n")
    tools = indent(sample("docs/sandbox.md", language="yaml"), "    ")
    app = app_of(imports, as_method(body), manifest=f"agents:\n  Sample:\n{tools}")
    ran = Ran(exit_code=0, stdout="", stderr="", timed_out=False, truncated=False)
    app.fake("sandbox_open", lambda files: Opened(sandbox="vm", files=files, hosts=[]))
    app.fake("sandbox_run", lambda sandbox, command, timeout: ran)
    app.fake("sandbox_close", lambda sandbox: None)
    await app.invoke("Sample/a", "run")
    assert [call.args.get("sandbox") for call in app.calls()] == [None, "vm", "vm"]


@pytest.mark.parametrize("number", range(SAMPLES["docs/testing.md"]))
async def test_the_tests_pass(number, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/unit/testing/shop", tmp_path / "shop")
    (tmp_path / "rules.yaml").write_text(sample("docs/testing.md", language="yaml"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples/parcel")
    monkeypatch.delitem(sys.modules, "parcel", raising=False)
    with contextlib.ExitStack() as apps:
        apps.callback(sys.modules.pop, "parcel", None)
        exec(sample("docs/testing.md", number), names := {})
        (test,) = [value for name, value in names.items() if name.startswith("test_")]
        await test(lambda *args, **options: apps.enter_context(App(*args, **options)))


async def test_a_promise_is_awaited(app_of):
    approval = "import pydantic\nclass Approval(pydantic.BaseModel):\n    ok: bool"
    app = app_of(approval, as_method(sample("docs/waiting.md"), "[approval.ok, url]"))
    key = await app.send("Sample/a", "run")
    await app.complete("Sample/a", "approval", {"ok": True})
    approved, url = await app.result("Sample/a", key)
    assert (approved, url.endswith("/approval")) == (True, True)


async def test_another_agent_is_called_now_and_later(app_of):
    account = """
from datetime import timedelta
@perdure.agent
class Account:
    balance = 0

    async def deposit(self, amount: int) -> int:
        self.balance += amount
        return self.balance
"""
    app = app_of(account, as_method(sample("docs/waiting.md", 1), "balance"))
    assert await app.invoke("Sample/a", "run") == 5
    await app.skip(timedelta(days=1))
    assert await app.invoke("Account/alice", "deposit", {"amount": 0}) == 15


async def test_a_request_carries_a_handle(app_of):
    manifest = sample("docs/web.md", language="yaml")
    app = app_of("import httpx", sample("docs/web.md"), manifest=manifest)
    app.fake_http(lambda request: httpx.Response(200, text=request.headers["Authorization"]))
    answer = await app.invoke("Weather/a", "today", {"city": "Porto"})
    assert answer == "Bearer perdure-secret~weather~"
