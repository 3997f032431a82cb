import asyncio
import gc
import threading

import pytest

import perdure
from perdure_contracts import entries as e
from perdure_replay.divergence import Diverged
from tests.unit.replay.bench import Bench
from tests.unit.replay.programs import step

WORD = "old"


@perdure.agent
class Agent:
    async def done_set(self) -> list[str]:
        done, _ = await asyncio.wait([asyncio.create_task(step(label)) for label in "abcdefgh"])
        return [task.result() for task in done]

    async def branches(self) -> list[list[str]]:
        async def branch(name):
            return [await step(f"{name}1"), await step(f"{name}2")]

        return await asyncio.gather(branch("x"), branch("y"))

    async def guarded(self) -> None:
        try:
            await step("work")
        finally:
            await step("clean up")

    async def stubborn(self) -> None:
        while True:
            try:
                await step("work")
            except BaseException:  # noqa: BLE001
                perdure.progress("caught")

    async def race(self) -> str:
        try:
            async with asyncio.timeout(5):
                return await step("slow")
        except TimeoutError:
            return "timed out"

    async def say(self) -> str:
        return await step(WORD)

    async def stuck(self) -> None:
        await asyncio.Event().wait()

    async def leave_a_task(self) -> None:
        self.task = asyncio.create_task(asyncio.sleep(60))
        await asyncio.sleep(0)

    async def thread(self) -> None:
        threading.Thread(target=print).start()

    async def book(self, failing: bool) -> None:
        async with perdure.Saga() as saga:
            for label in ("flight", "hotel"):
                await step(label)
                saga.compensate(step, f"undo {label}")
            if failing:
                raise ValueError("no car")


@pytest.fixture
def bench():
    with Bench(Agent) as bench:
        yield bench


def assert_replays(bench):
    with Bench(Agent, bench.log) as again:
        assert (again.machine.changed_results, again.machine.outputs) == (0, [])


def test_the_done_set_has_the_same_order_in_every_copy(bench):
    bench.invoke("done_set")
    for label in "hcafbgde":
        bench.answer(label)
    assert sorted(bench.result) == list("abcdefgh")
    for _ in range(5):  # The first copy's tasks are alive, so these have other addresses.
        assert_replays(bench)


@pytest.mark.parametrize("order", ["y1 y2 x2", "x2 y1 y2", "y1 x2 y2"])
def test_branches_that_finish_in_another_order_after_a_crash_get_their_own_results(bench, order):
    bench.invoke("branches")
    bench.answer("x1")
    with Bench(Agent, bench.log) as recovered:
        for label in order.split():
            recovered.answer(label)
        assert recovered.result == [["x1", "x2"], ["y1", "y2"]]
        assert sorted(recovered.calls) == ["x1", "x2", "y1", "y2"]
        assert_replays(recovered)


def test_a_finally_block_makes_its_call_once_when_it_really_ends(bench):
    bench.invoke("guarded")
    bench.agent.close()
    with Bench(Agent, bench.log) as recovered:
        assert recovered.machine.outputs == []
        recovered.answer("work")
        recovered.answer("clean up")
        assert (recovered.calls, recovered.result) == (["work", "clean up"], None)


@pytest.mark.parametrize("method", ["guarded", "stubborn"])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_unloaded_agent_puts_nothing_in_its_neighbours_log(method):
    @perdure.agent
    class Neighbour:
        async def run(self) -> None:
            gc.collect()

    with Bench(Agent) as unloaded:
        unloaded.invoke(method)
    del unloaded
    with Bench(Neighbour) as neighbour:
        neighbour.invoke("run")
        assert [entry.kind for entry in neighbour.log] == ["create", "invoke", "begin", "finish"]


@pytest.mark.parametrize("winner", ["slow", "timed out"])
def test_of_a_time_out_and_a_result_that_fall_due_together_the_first_logged_wins(bench, winner):
    bench.invoke("race")
    due = bench.machine.wake_at
    if winner == "timed out":
        bench.turn(e.Wake(), at=due)
    bench.answer("slow", at=due)
    assert bench.result == winner
    assert_replays(bench)


def test_a_divergence_shows_both_calls_and_the_line(bench, monkeypatch):
    bench.invoke("say")
    monkeypatch.setitem(globals(), "WORD", "new")
    with pytest.raises(Diverged, match=r'(?s)log: .*"old".*code: .*"new".*await step\(WORD\)'):
        Bench(Agent, bench.log)


def test_a_wait_that_nothing_can_end_fails_the_invocation(bench):
    bench.invoke("stuck")
    assert bench.finish.error.type == "Deadlock"


def test_tasks_that_outlive_their_invocation_are_cancelled(bench):
    bench.invoke("leave_a_task")
    assert (bench.result, bench.machine.wake_at, bench.machine.loop.tasks) == (None, None, {})


def test_a_thread_is_refused_with_what_to_write_instead(bench):
    bench.invoke("thread")
    assert "asyncio.to_thread" in bench.finish.error.message


def test_a_call_that_is_open_at_a_revert_comes_to_an_unknown_outcome(bench):
    bench.invoke("say")
    bench.turn(e.Revert(to=len(bench.log), incarnation="new", by="", request=""))
    assert bench.finish.error.type == "OutcomeUnknown"


def answer_all(bench, failing=()):
    while bench.open_calls:
        start, label = min(bench.open_calls.items())
        if label in failing:
            error = {"type": "Down", "message": label}
            bench.turn(e.End(start=start, outcome="error", error=error))
        else:
            bench.answer(label)


def test_a_saga_that_succeeds_or_is_unloaded_undoes_nothing(bench):
    bench.invoke("book", failing=False)
    bench.answer("flight")
    with Bench(Agent, bench.log) as unloaded:
        pass
    assert unloaded.machine.outputs == []
    answer_all(bench)
    assert bench.calls == ["flight", "hotel"]


@pytest.mark.parametrize(
    ("failing", "error"), [((), "ValueError"), (("undo hotel",), "ExceptionGroup")]
)
def test_a_saga_undoes_in_reverse_even_past_a_failed_compensation(bench, failing, error):
    bench.invoke("book", failing=True)
    answer_all(bench, failing)
    assert bench.calls == ["flight", "hotel", "undo hotel", "undo flight"]
    assert bench.finish.error.type == error


def test_a_cancelled_saga_undoes_what_had_succeeded(bench):
    bench.invoke("book", failing=False)
    bench.answer("flight")
    bench.turn(e.Abort())
    answer_all(bench)
    assert (bench.calls[2:], bench.finish.outcome) == (["undo flight"], "cancelled")
