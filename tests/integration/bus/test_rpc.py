import asyncio

import pytest

from perdure_bus import rpc
from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.endpoints import Endpoint
from perdure_contracts.problems import Code, Problem, Refusal
from tests.integration.bus.writer import connected
from tests.support.waiting import eventually


class Text(Contract):
    text: str


ECHO = Endpoint("test.echo", Text, Text, "Say it back.")


async def echo(request):
    return request


@pytest.fixture(params=["by the broker", "directly"])
async def serve(shared_nats, request):
    async with connected(shared_nats) as (broker, client):

        async def serve(handler):
            if request.param == "directly":
                await rpc.answer_directly(client, ECHO, handler, executor="one")
            else:
                rpc.answer(broker, ECHO, handler)
                await broker.start()
            # A round trip through the server, behind the subscription.
            await client.request("$JS.API.INFO", timeout=limits.REQUEST_SECONDS)

        yield serve


async def refusal_of(nats, text="", **options):
    with pytest.raises(Refusal) as raised:
        await rpc.ask(nats, ECHO, Text(text=text), **options)
    return raised.value


async def test_any_text_goes_there_and_back(nats, serve):
    await serve(echo)
    request = Text(text='\0\r\n"ключ" 🔪' * 100_000)
    assert await rpc.ask(nats, ECHO, request) == request


@pytest.mark.parametrize("code", [Code.NOT_FOUND, Code.UNAVAILABLE])
async def test_a_refusal_is_raised_in_the_asker(nats, serve, code):
    async def refuse(request):
        raise Refusal(code, request.text)

    await serve(refuse)
    refusal = await refusal_of(nats, "No\r\nsuch: ключ")
    assert (refusal.code, refusal.detail) == (code, "No\r\nsuch: ключ")


async def test_a_fault_is_logged_and_its_text_is_not_passed_on(nats, serve, caplog):
    async def fail(_):
        raise KeyError("hunter2")

    await serve(fail)
    refusal = await refusal_of(nats)
    assert refusal.code is Code.INTERNAL
    assert "KeyError" in refusal.detail
    assert "hunter2" not in refusal.detail
    assert "hunter2" in caplog.text


@pytest.mark.parametrize(
    ("body", "named"),
    [(b"", "The request"), (b"\xff{", "The request"), (b"[]", "The request"), (b"{}", "text")],
)
async def test_a_bad_body_is_refused_and_the_next_request_is_served(nats, serve, body, named):
    await serve(echo)
    reply = await nats.request(ECHO.subject, body, limits.REQUEST_SECONDS)
    problem = Problem.model_validate_json(reply.data)
    assert problem.code is Code.INVALID
    assert problem.detail.startswith(f"{named}: ")
    assert (await rpc.ask(nats, ECHO, Text(text="next"))).text == "next"


async def test_no_responder_is_unavailable(nats):
    refusal = await refusal_of(nats)
    assert refusal.code is Code.UNAVAILABLE
    assert ECHO.subject in refusal.detail


async def test_silence_is_unavailable(nats):
    await nats.subscribe(ECHO.subject, cb=echo)
    assert (await refusal_of(nats, timeout=0.05)).code is Code.UNAVAILABLE


async def test_a_request_too_large_for_a_message_is_refused(nats):
    assert (await refusal_of(nats, "x" * limits.MESSAGE_BYTES)).code is Code.TOO_LARGE


async def test_a_reply_too_large_for_a_message_is_refused_rather_than_lost(nats, serve):
    async def inflate(_):
        return Text(text="x" * limits.MESSAGE_BYTES)

    await serve(inflate)
    assert (await refusal_of(nats)).code is Code.TOO_LARGE


async def test_slow_handlers_run_at_the_same_time(nats, serve):
    everyone = asyncio.Barrier(200)

    async def meet(request):
        await everyone.wait()
        return request

    await serve(meet)
    requests = [Text(text=str(number)) for number in range(everyone.parties)]
    assert await asyncio.gather(*(rpc.ask(nats, ECHO, each) for each in requests)) == requests


async def test_an_executors_dead_connection_takes_none_of_its_requests(nats, shared_nats):
    """After a partition NATS keeps the old connection, and its subscriptions, for a while."""
    own = Endpoint("test.{executor}.echo", Text, Text, "Say it back.")

    async def swallow(_):
        await asyncio.Future()

    async with connected(shared_nats) as old, connected(shared_nats) as new:
        for (broker, client), handler in ((old, swallow), (new, echo)):
            rpc.answer(broker, own, handler, executor="one")
            await broker.start()
            await client.request("$JS.API.INFO", timeout=limits.REQUEST_SECONDS)
        requests = [Text(text=str(number)) for number in range(40)]
        asked = (rpc.ask(nats, own, request, executor="one") for request in requests)
        assert await asyncio.gather(*asked) == requests


async def test_a_request_beyond_those_in_flight_is_refused_and_not_queued(nats, serve, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_IN_FLIGHT", 3)
    held, release = [], asyncio.Event()

    async def hold(request):
        held.append(request)
        await release.wait()
        return request

    await serve(hold)
    polls = asyncio.gather(*(rpc.ask(nats, ECHO, Text(text=""), timeout=60) for _ in range(3)))
    await eventually(lambda: len(held) == 3)
    refusals = await asyncio.gather(*(refusal_of(nats) for _ in range(20)))
    assert {refusal.code for refusal in refusals} == {Code.OVERLOADED}
    release.set()
    await polls
    assert (await rpc.ask(nats, ECHO, Text(text="room"))).text == "room"
