import asyncio
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

import perdure
from perdure import InvocationFailed, RequestError
from perdure.testing import Hang, LoggedCall
from perdure_contracts import limits
from tests.unit.testing.shop import shop

START = datetime(2030, 3, 29, 12, tzinfo=UTC)


@pytest.fixture
def app(perdure_app):
    return perdure_app("shop", now=START)


@pytest.fixture
def order(app):
    return app.agent(shop.Order, "a")


def elapsed(app):
    return round((app.now - START).total_seconds())


async def test_a_call_passes_its_middleware_and_comes_back_typed(app, order):
    assert await order.pay(900) == shop.Receipt(cents=500)
    assert app.calls() == [LoggedCall("Order/a", "charge", {"cents": 900}, "ok", {"cents": 500})]


async def test_a_fake_replaces_only_the_body_of_the_tool(app, order):
    app.fake(shop.charge, lambda cents: {"cents": cents + 1})
    assert await order.pay(900) == shop.Receipt(cents=501)
    with pytest.raises(InvocationFailed, match="Denied: No negative amounts"):
        await order.pay(-1)
    assert [call.attempts for call in app.calls(shop.charge)] == [1, 1]
    with pytest.raises(perdure.DefinitionError, match='Did you mean "charge"'):
        app.fake("chrage", print)


async def test_the_card_denies_a_tool_that_is_not_listed(order):
    with pytest.raises(InvocationFailed, match='Order/a may not call the tool "unlisted"'):
        await order.use("unlisted", {})


async def test_retries_and_time_outs_take_skipped_time_and_keep_their_key(app, order):
    keys = []

    async def slow_then_broken_then_fine(cents):
        keys.append(perdure.idempotency_key())
        if len(keys) == 1:
            await asyncio.Event().wait()
        return {"cents": cents // (len(keys) - 2)}

    app.fake(shop.charge, slow_then_broken_then_fine)
    assert (await order.pay(7)).cents == 7
    assert keys == [keys[0]] * 3
    assert elapsed(app) == 30 + 60 + 60
    assert app.calls()[0].attempts == 3


async def test_a_tool_that_waits_for_a_real_socket_is_not_timed_out(app, order):
    async def answer(_, writer):
        await asyncio.sleep(0.02)
        writer.write(b"42")
        writer.close()

    async def over_the_wire(cents):
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        cents = int(await reader.read())
        writer.close()
        return {"cents": cents}

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        app.fake(shop.charge, over_the_wire)
        assert (await order.pay(1)).cents == 42
    assert app.calls()[0].attempts == 1


async def test_a_tools_changes_to_files_are_all_or_nothing(app, order):
    await order.use("stamp", {"path": "ledger"})
    with pytest.raises(InvocationFailed, match="out of ink"):
        await order.use("stamp", {"path": "ledger", "fail": True})
    assert app.files("Order/a") == {"/terms.txt": b"No refunds.\n", "/workspace/ledger": b"stamp\n"}


async def test_the_card_guards_files_from_the_agent_and_its_tools(app, order):
    assert await order.write("b") == ["b"]
    assert await order.write("a") == ["a", "b"]
    with pytest.raises(InvocationFailed, match=r"PermissionError.*may not write"):
        await order.write("/terms.txt")
    with pytest.raises(InvocationFailed, match=r"PermissionError.*may not write"):
        await order.use("stamp", {"path": "/terms.txt"})
    assert app.files("Order/a")["/terms.txt"] == b"No refunds.\n"
    denied = [entry["resource"] for entry in app.log("Order/a") if entry["kind"] == "denial"]
    assert denied == ["/terms.txt"] * 2


async def test_the_manifest_is_the_whole_environment_and_the_test_keeps_its_own(order):
    before = dict(os.environ), Path.cwd()
    assert await order.env() == {
        "REGION": "north",
        "PERDURE_AGENT_ID": "shop/Order/a",
        "PERDURE_AGENT_TYPE": "Order",
        "PERDURE_APP": "shop",
        "PERDURE_REVISION": "test",
    }
    assert await order.use("ship", {"label": "box"}) == "box from north"
    assert (dict(os.environ), Path.cwd()) == before


async def test_the_clock_jumps_for_a_result_and_otherwise_only_when_told(app, order):
    assert await order.nap(365 * 86400) == pytest.approx(365 * 86400)
    await app.send("Order/a", "nap", {"seconds": 60})
    await app.skip(59)
    assert app.log("Order/a")[-1]["kind"] == "begin"
    await app.skip(timedelta(seconds=1))
    assert [entry["kind"] for entry in app.log("Order/a")[-2:]] == ["finish", "snapshot"]


async def test_progress_and_prints_appear_once_across_a_crash(app, capsys):
    key = await app.send("Order/a", "fulfil")
    assert app.progress("Order/a", key) == ["paying"]
    await app.crash("Order/a")
    await app.result("Order/a", key)
    assert app.progress("Order/a") == ["paying", "done"]
    assert capsys.readouterr().out.count("shipping") == 2


async def test_a_promise_is_completed_once(app):
    key = await app.send("Order/a", "approval")
    await app.complete("Order/a", "approved", True)
    assert await app.result("Order/a", key) is True
    with pytest.raises(RequestError, match="already has another value"):
        await app.complete("Order/a", "approved", False)


async def test_another_task_of_the_test_goes_before_a_hang_is_declared(app, order):
    results = await asyncio.gather(order.approval(), app.complete("Order/a", "approved", True))
    assert results == [True, None]


async def test_a_hang_says_what_is_awaited(app):
    await app.send("Order/b", "approval")
    with pytest.raises(Hang) as hang:
        await app.invoke("Order/a", "ask", {"ring": ["b"]})
    assert str(hang.value).splitlines() == [
        "The test waits for ask() of Order/a, but everything waits, and nothing is due.",
        '  Order/b, in approval(), waits for the promise "approved".',
        "  Order/b has queued ask().",
        "  Order/a, in ask(), waits for ask() of Order/b.",
    ]


async def test_an_endless_schedule_does_not_hide_a_hang(app, order, monkeypatch):
    monkeypatch.setattr(limits, "TEST_CLOCK_JUMPS", 5)
    await app.schedule("Order/b", "note", {"text": "tick"}, cron="* * * * *")
    with pytest.raises(Hang, match=r'(?s)jumped 5 times.*promise "approved"'):
        await order.approval()


async def test_a_cancelled_invocation_cleans_up(app):
    key = await app.send("Order/a", "nap", {"seconds": 60})
    queued = await app.send("Order/a", "note", {"text": "never"})
    await app.cancel("Order/a", queued)
    await app.cancel("Order/a")
    for each in (key, queued):
        with pytest.raises(InvocationFailed, match="Cancelled"):
            await app.result("Order/a", each)
    assert [call.args for call in app.calls()] == [{"label": "back"}]


async def test_schedules_fall_due_as_time_passes(app, order):
    await app.schedule("Order/a", "note", {"text": "daily"}, key="daily", cron="0 9 * * *")
    await app.send("Order/a", "note", {"text": "once"}, at=START + timedelta(days=1))
    await order.remind()
    await app.skip(timedelta(days=2))
    await app.cancel("Order/a", "daily")
    await app.skip(timedelta(days=30))
    assert await order.read_notes() == ["daily", "once", "daily", "reminded"]


async def test_a_key_is_remembered_behind_a_snapshot(app, order):
    for key in "abca":
        await app.invoke("Order/a", "note", {"text": key}, key=key)
    assert await order.read_notes() == ["a", "b", "c"]
    with pytest.raises(RequestError, match="already used"):
        await app.invoke("Order/a", "note", {"text": "other"}, key="a")


async def test_agents_call_each_other_and_a_ring_is_reported(order):
    assert await order.ask(["b", "c"]) == "the end"
    with pytest.raises(InvocationFailed, match="Order/c -> shop/Order/a -> shop/Order/b -> shop/"):
        await order.ask(["b", "c", "a"])


async def test_a_card_can_be_passed_on(app):
    buyer = app.agent(shop.Buyer, "b")
    with pytest.raises(InvocationFailed, match='may not call the tool "ship"'):
        await buyer.delegate(None)
    assert "lent" in await buyer.delegate(["tool(?component/ship) @ ?agent : invoke : *"])


async def test_a_read_only_method_that_changes_state_deep_down_fails(order):
    await order.note("kept")
    with pytest.raises(InvocationFailed, match=r"may not change self\.notes"):
        await order.pop_note()
    assert await order.read_notes() == ["kept"]


async def test_an_ephemeral_agent_starts_afresh(app):
    assert [await app.invoke("Counter/c", "bump") for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        (("Ordre/a", "pay"), 'Did you mean "Order"'),
        (("Order", "pay"), "Write Type/name"),
        (("Order/a", "pai"), 'Did you mean "pay"'),
        (("Order/a", "pay", {"cents": "many"}), "Wrong arguments"),
        (("Order/a", "read_notes"), "cannot be invoked without waiting"),
        (("bank/Order/a", "pay"), 'runs the app "shop"'),
    ],
)
async def test_a_bad_request_is_refused_and_creates_nothing(app, request_, said):
    with pytest.raises(RequestError, match=said):
        await app.send(*request_)
    with pytest.raises(RequestError, match="does not exist"):
        app.log("Order/a")


async def test_http_is_answered_by_the_handler_under_the_card(app):
    buyer = app.agent(shop.Buyer, "b")
    with pytest.raises(InvocationFailed, match=r"app\.fake_http"):
        await buyer.get("https://prices.example/tea")
    app.fake_http(lambda r: httpx.Response(200, json={r.url.path: r.headers["idempotency-key"]}))
    assert len((await buyer.get("https://prices.example/tea"))["/tea"]) == 32
    with pytest.raises(InvocationFailed, match=r"Denied.*other\.example"):
        await buyer.get("https://other.example/")


async def test_a_failure_in_the_handler_is_the_tests_own(app):
    app.fake_http(lambda _: pytest.fail("Not that request."))
    with pytest.raises(pytest.fail.Exception, match="Not that request"):
        await app.invoke("Buyer/b", "get", {"url": "https://prices.example"})


async def test_a_handler_that_gives_no_response_is_told_so(app):
    app.fake_http(lambda _: {"price": 1})
    with pytest.raises(TypeError, match=r"gave a dict\. Give an httpx\.Response"):
        await app.invoke("Buyer/b", "get", {"url": "https://prices.example"})


async def test_a_secret_is_revealed_once_it_has_a_value(app, order):
    with pytest.raises(InvocationFailed, match=r"app\.fake_secret"):
        await order.use("unlock", {})
    app.fake_secret("door", "sesame")
    assert await order.use("unlock", {}) == "sesame"


@pytest.mark.parametrize("data", [b"abcd", b"\xff\x00"])
async def test_bytes_arrive_as_they_were_sent(app_of, data):
    app = app_of("""
        @perdure.agent
        class Echo:
            async def hex(self, data: bytes) -> str:
                return data.hex()
    """)
    assert await app.invoke("Echo/a", "hex", {"data": data}) == data.hex()
