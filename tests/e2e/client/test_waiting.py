from datetime import UTC, datetime

import pytest

import perdure
from tests.e2e.gateway.mirroring import fresh_name, with_desk
from tests.support.apps import Remote


@pytest.fixture
async def client(stack):
    async with perdure.connect(with_desk(stack).url, stack.token) as client:
        yield client


@pytest.fixture
def desk():
    return f"desk/Desk/{fresh_name()}"


async def test_progress_is_followed_live_and_again_from_an_offset(client, desk):
    key = await client.send(desk, "report", {"values": ["a\u2028b", None, 3], "gate": "go"})
    reports = []
    async for report in client.progress(desk, key):
        reports.append(report)
        await client.complete(desk, "go", True)
    assert [report.value for report in reports] == ["a\u2028b", None, 3]
    assert [each async for each in client.progress(desk, key, reports[0].index)] == reports[1:]


async def test_a_promise_takes_whatever_an_argument_could_be(client, desk):
    key = await client.send(desk, "await_")
    with pytest.raises(perdure.RequestError, match="The value cannot be sent"):
        await client.complete(desk, "go", object())
    await client.complete(
        desk, "go", {"when": datetime(2030, 1, 1, tzinfo=UTC), "big": "x" * 10**5}
    )
    assert await client.result(desk, key) == {"when": "2030-01-01T00:00:00Z", "big": "x" * 10**5}


async def test_a_cancelled_invocation_fails_whoever_follows_it(client, desk):
    key = await client.send(desk, "report", {"values": [1, 2], "gate": "never"})
    reports = client.progress(desk, key)
    await anext(reports)
    await client.cancel(desk)
    assert (await anext(reports)).value == "tidying up"
    with pytest.raises(perdure.InvocationFailed, match="Cancelled"):
        await anext(reports)


async def test_invocations_are_scheduled_for_a_time_or_by_cron(stack, client, desk):
    due = await client.send(desk, "note", {"text": "late"}, at=datetime.now(UTC))
    assert await client.result(desk, due) == ["late"]
    far = await client.send(desk, "note", at=datetime(2999, 1, 1, tzinfo=UTC))
    await client.schedule(desk, "note", key="yearly", cron="0 9 1 1 *", zone="Asia/Tokyo")
    await client.cancel(desk, await client.schedule(desk, "note", cron="0 9 1 2 *"))
    async with Remote.of(stack) as api:
        yearly, once = (await api.inspect(desk))["schedules"]
    assert (yearly["key"], yearly["next"][4:]) == ("yearly", "-01-01T00:00:00.000000Z")
    assert (once["key"], once["next"]) == (far, "2999-01-01T00:00:00.000000Z")
    with pytest.raises(perdure.RequestError, match="has no time zone"):
        await client.send(desk, "note", at=datetime(2999, 1, 1))
