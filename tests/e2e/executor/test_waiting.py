import httpx
import pytest

import perdure


async def test_every_kind_of_wait_survives_a_kill(remote, outside, kill_executor):
    promised, scheduled, ticking, retrying, days = (remote.agent("town/Citizen") for _ in range(5))
    key = await promised.begin("return await perdure.promise('answer', int)")
    await days.begin("await asyncio.sleep(3 * 86400)")
    await retrying.send("run", key="k", script="await patient(port)", port=outside.port)
    await retrying.logged("setback", 2)
    await scheduled.run(
        f"await perdure.send_at(datetime.timedelta(seconds=3), other({scheduled.id!r}).keep, 1)"
    )
    await remote.schedule(ticking.id, "keep", b'{"value": 1}', "tick", cron="* * * * * *")
    await kill_executor()

    assert (await remote.inspect(promised.id))["promises"] == ["answer"]
    await remote.complete(promised.id, "answer", b"42")
    assert await promised.result(key) == 42
    assert (await scheduled.logged("finish", 2))[1]["result"] == [1]
    await ticking.logged("finish", len(await ticking.log("finish")) + 2)
    await remote.cancel(ticking.id, "tick")
    assert (await remote.inspect(ticking.id))["schedules"] == []
    assert await retrying.result("k") == "ToolError: ConnectionError: failure 3"
    assert await days.status() == "running"


async def test_a_promise_keeps_its_first_value(remote, citizen):
    await citizen.call("keep", value=0)
    for _ in range(2):
        await remote.complete(citizen.id, "p", b'{"a": 1}')
    with pytest.raises(perdure.RequestError, match="another value"):
        await remote.complete(citizen.id, "p", b"2")
    assert await citizen.run("return [await perdure.promise('p') for _ in 'ab']") == [{"a": 1}] * 2
    assert "does not fit" in await citizen.run("await perdure.promise('p', int)")


async def test_a_promise_can_be_given_up_on_and_awaited_again(remote, citizen):
    key = await citizen.begin("""
        try:
            await asyncio.wait_for(perdure.promise("p"), 0.05)
        except TimeoutError:
            print("late")
        return await perdure.promise("p")
    """)
    await citizen.logged("log")
    await remote.complete(citizen.id, "p", b"1")
    assert await citizen.result(key) == 1


async def test_a_webhook_completes_its_promise_but_not_that_of_a_later_namesake(remote, citizen):
    url = await citizen.run("return await perdure.promise_url('paid')")
    key = await citizen.begin("return await perdure.promise('paid')")
    async with httpx.AsyncClient(trust_env=False) as stranger:
        assert (await stranger.post(url, json={"cents": 5})).is_success
        assert await citizen.result(key) == {"cents": 5}
        await remote.delete_agent(citizen.id)
        await citizen.call("keep", value=1)
        assert (await stranger.post(url, json=1)).status_code == 404


async def test_a_cancelled_invocation_cleans_up_under_one_key_across_a_kill(
    remote, citizen, outside, kill_executor
):
    outside.hold("work", "clean-up")
    key = await citizen.begin(
        """
        try:
            await report(port, "work")
        except asyncio.CancelledError:
            await report(port, "clean-up")
            raise
        """,
        outside.port,
    )
    queued = await citizen.send("keep", value="never")
    await outside.seen("work")
    await remote.cancel(citizen.id, queued)
    await remote.cancel(citizen.id, key)
    await outside.seen("clean-up")
    await kill_executor()
    await outside.seen("clean-up", times=2)
    outside.release()
    for cancelled in (key, queued):
        with pytest.raises(perdure.InvocationFailed, match="Cancelled"):
            await citizen.result(cancelled)
    assert len(outside.keys("work")) == len(set(outside.keys("clean-up"))) == 1
    assert await citizen.call("look") == []


async def test_progress_is_logged_once_whatever_the_replays(remote, citizen):
    key = await citizen.begin(
        "perdure.progress(1); await perdure.promise('p'); perdure.progress(2)"
    )
    await citizen.logged("sleep")
    await citizen.reload()
    await remote.complete(citizen.id, "p", b"1")
    await citizen.result(key)
    assert [entry["value"] for entry in await citizen.log("progress")] == [1, 2]


async def test_tasks_that_will_not_be_cancelled_do_not_hold_up_their_agent(citizen):
    assert (
        await citizen.run("""
        async def stubborn():
            while True:
                try:
                    await asyncio.Event().wait()
                except BaseException:
                    pass
        self.task = asyncio.create_task(stubborn())
        await asyncio.sleep(0)
        return "done"
    """)
        == "done"
    )
    assert await citizen.call("keep", value=1) == [1]


async def test_a_schedules_key_is_free_again_once_it_is_cancelled(remote, citizen):
    for hour in (9, 8):
        await remote.schedule(citizen.id, "keep", b'{"value": 1}', "c", cron=f"0 {hour} 1 1 *")
        assert (await remote.inspect(citizen.id))["schedules"][0]["cron"] == f"0 {hour} 1 1 *"
        await remote.cancel(citizen.id, "c")


async def test_a_key_cannot_be_scheduled_for_two_times(remote, citizen):
    await remote.schedule(citizen.id, "keep", b'{"value": 1}', "k", at="2999-01-01T00:00Z")
    with pytest.raises(perdure.RequestError, match="already used"):
        await remote.schedule(citizen.id, "keep", b'{"value": 1}', "k", at="2998-01-01T00:00Z")


async def test_a_cancellation_reaches_an_agent_that_always_has_a_result_waiting(remote, citizen):
    key = await citizen.begin("""
        async def busy():
            while True:
                await perdure.promise_url("p")
        await asyncio.gather(*(busy() for _ in range(20)))
    """)
    await citizen.logged("end")
    await remote.cancel(citizen.id, key)
    with pytest.raises(perdure.InvocationFailed, match="Cancelled"):
        await citizen.result(key)


@pytest.mark.parametrize("limit", [None, 0.2], ids=["the method ends", "a time-out"])
async def test_a_saga_that_has_begun_to_undo_finishes(citizen, limit):
    await citizen.run(f"""
        async def undo(name, seconds):
            await asyncio.sleep(seconds)
            self.kept.append(name)

        async def trip(name, seconds):
            async with asyncio.timeout({limit}), perdure.Saga() as saga:
                saga.compensate(undo, name + "1", seconds)
                saga.compensate(undo, name + "2", seconds)
                raise perdure.Denied("No seats.")

        await asyncio.gather(trip("a", 0.01), trip("b", 0.3))
    """)
    assert sorted(await citizen.call("look")) == ["a1", "a2", "b1", "b2"]
