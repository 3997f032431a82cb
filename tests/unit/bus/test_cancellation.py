import asyncio

import pytest

from perdure_bus.cancellation import keep_cancellations


@pytest.fixture(autouse=True)
def _kept(monkeypatch):
    monkeypatch.setattr(asyncio, "wait_for", asyncio.wait_for)
    keep_cancellations()


async def test_a_cancellation_that_comes_with_the_reply_is_not_lost():
    reply = asyncio.get_running_loop().create_future()
    asking = asyncio.create_task(asyncio.wait_for(reply, 60))
    await asyncio.sleep(0)
    reply.set_result("a reply")
    asking.cancel()
    await asyncio.wait([asking])
    assert asking.cancelled()


async def test_a_wait_still_times_out_and_cancels_what_it_waited_for():
    reply = asyncio.get_running_loop().create_future()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(reply, timeout=0.001)
    assert reply.cancelled()
