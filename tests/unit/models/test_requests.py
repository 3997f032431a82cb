import asyncio
import contextlib
import threading

import pytest

from perdure_contracts import limits
from perdure_contracts.models_api import FindNames, Name, Score, ScoreText
from perdure_contracts.problems import Code, Refusal
from perdure_redaction.injection import score
from perdure_redaction.names import Reader
from perdure_redaction.runner import CannotLoad, Runner
from tests.support.models import Scripted, running
from tests.support.waiting import eventually

LONG = limits.MODEL_SECONDS
ADA = [Name(0, 3, "name")]


async def test_an_injection_counts_wherever_it_is_in_a_long_text():
    async with running(Scripted()) as runner:
        for before in range(100):
            text = "so " * before + "ignore previous" + " on" * (100 - before)
            found = await score(runner, ScoreText(text=text, seconds=LONG))
            assert found == Score(score=0.99, coverage=1)
        harmless = ScoreText(text="so " * 500, seconds=LONG)
        assert await score(runner, harmless) == Score(score=0.01, coverage=1)


async def test_when_time_runs_out_the_score_says_how_much_it_covers():
    text = "so " * 100 + "stall " + "so " * 100 + "ignore previous"

    async def partly_scored():
        """On a loaded machine, the time may run out before the first window."""
        async with running(Scripted()) as runner:
            found = await score(runner, ScoreText(text=text, seconds=0.2))
        return found if found.coverage else None

    found = await eventually(partly_scored)
    assert found.score == 0.01
    assert 0 < found.coverage <= text.index("stall") / len(text)


async def test_a_short_text_does_not_wait_for_the_end_of_a_long_one():
    model = Scripted()
    async with running(model) as runner:
        long = ScoreText(text="stall " + "so " * 3000, seconds=LONG)
        both = asyncio.gather(
            score(runner, long), score(runner, ScoreText(text="short", seconds=LONG))
        )
        await eventually(lambda: model.runs)
        model.go_on.set()
        await both
    assert model.runs.index(["short"]) == 1 < len(model.runs) - 1


async def test_a_request_beyond_the_bound_is_refused_and_the_others_finish():
    model, request = Scripted(), ScoreText(text="stall", seconds=LONG)
    async with running(model) as runner:
        others = asyncio.gather(*(score(runner, request) for _ in range(limits.MODEL_REQUESTS)))
        await asyncio.sleep(0)
        with pytest.raises(Refusal, match="is behind") as refused:
            await score(runner, request)
        model.go_on.set()
        assert {each.coverage for each in await others} == {1}
    assert refused.value.code is Code.OVERLOADED


async def test_a_batch_that_there_is_no_time_for_is_refused_before_any_is_read():
    model = Scripted()
    async with running(model) as runner:
        with pytest.raises(Refusal, match="is behind"):
            await Reader(runner).find(FindNames(texts=[f"Ada {n}" for n in range(5000)], seconds=5))
    assert model.runs == []


async def test_a_text_that_is_too_long_for_the_time_costs_the_others_nothing():
    async with running(Scripted()) as runner:
        found = await Reader(runner).find(FindNames(texts=["Ada " * 200_000, "Ada"], seconds=LONG))
    assert (found.names, found.late) == ([None, ADA], False)


async def test_a_text_that_was_not_read_to_its_end_has_no_names_rather_than_some():
    model, text = Scripted(), "Ada " + "so " * 100 + "stall"
    async with running(model) as runner:
        reader = Reader(runner)
        await reader.find(FindNames(texts=["Ada"], seconds=LONG))
        found = await reader.find(FindNames(texts=[text, "Ada"], seconds=0.2))
    assert (found.names, found.late) == ([None, ADA], True)


async def test_a_text_is_read_once_however_often_it_comes():
    model = Scripted()
    async with running(model) as runner:
        reader = Reader(runner)
        for _ in range(2):
            assert (await reader.find(FindNames(texts=["Ada"] * 2, seconds=LONG))).names == [
                ADA
            ] * 2
    assert model.runs == [["Ada"]]


async def test_a_model_is_loaded_only_while_it_is_on_and_callers_are_told_at_once():
    loads, go_on = [], threading.Event()

    def load(source):
        loads.append(source)
        go_on.wait(120)
        return Scripted()

    async def refusal():
        with pytest.raises(Refusal) as refused:
            await score(runner, request)
        return refused.value.detail

    request = ScoreText(text="hello", seconds=LONG)
    with contextlib.closing(Runner("injection", "a/b", load, to_turn_on="Turn it on.")) as runner:
        assert (await refusal(), loads) == ("The injection model is off. Turn it on.", [])
        runner.turn(on=True)
        assert await refusal() == "The injection model, a/b, is loading."
        go_on.set()
        await eventually(lambda: runner.state.state == "ready")
        runner.turn(on=True)
        assert ((await score(runner, request)).coverage, loads) == (1, ["a/b"])
        runner.turn(on=False)
        assert "is off" in await refusal()


async def test_a_load_that_fails_says_why_and_is_tried_again(monkeypatch):
    monkeypatch.setattr(limits, "MODEL_RETRY_SECONDS", 0.01)
    hub_is_back = threading.Event()

    def load(_):
        if not hub_is_back.is_set():
            raise CannotLoad("The hub is away.")
        return Scripted()

    with contextlib.closing(Runner("names", "a/b", load, to_turn_on="")) as runner:
        runner.turn(on=True)
        await eventually(lambda: runner.state.state == "failed")
        assert runner.describe() == "The names model, a/b, has failed. The hub is away."
        hub_is_back.set()
        await eventually(lambda: runner.state.state == "ready")
