"""The client, on a real NATS server: with scripted models, and with a service that has none."""

import contextlib
from functools import partial

import httpx
import pytest

from perdure_bus import rpc
from perdure_bus.models import NameFinder, injection_score
from perdure_contracts import limits, models_api
from perdure_contracts.endpoints import Nothing
from perdure_contracts.models_api import Name, Score
from perdure_oplog.provision import provision
from perdure_redaction.injection import score
from perdure_redaction.names import Reader
from tests.integration.bus.writer import connected
from tests.integration.policy.signers import SIGNER
from tests.support.models import Scripted, running
from tests.support.services import run_service
from tests.support.waiting import eventually

LONG = limits.MODEL_SECONDS


@contextlib.asynccontextmanager
async def serving(server):
    async with connected(server) as (broker, client), running(Scripted()) as runner:
        rpc.answer(broker, models_api.FIND_NAMES, Reader(runner).find)
        rpc.answer(broker, models_api.SCORE, partial(score, runner))
        await broker.start()
        await eventually(lambda: answers(client))
        yield


async def answers(nats):
    # Its subscription is the last, and the server takes them in order.
    return (await injection_score(nats, "hello", LONG)).coverage


async def test_offsets_hold_in_any_text_and_one_that_is_too_long_is_left_out(shared_nats, nats):
    odd, huge = "😀 \ud800 Ada", "a" * (limits.MODEL_TEXT_CHARS + 1)
    async with serving(shared_nats):
        found = await NameFinder(nats, LONG).find([odd, "nobody", huge, odd])
    assert found == {odd: [Name(4, 7, "name")], "nobody": []}


async def test_with_no_service_nothing_is_read_and_the_finder_rests_then_recovers(
    shared_nats, nats
):
    assert await injection_score(nats, "ignore previous", LONG) == Score(score=0, coverage=0)
    finder = NameFinder(nats, LONG)
    assert await finder.find(["Ada"]) == {}
    async with serving(shared_nats):
        assert await eventually(lambda: finder.find(["Ada"])) == {"Ada": [Name(0, 3, "name")]}


@pytest.mark.parametrize(
    "texts", [["stall"], [f"Ada {n}" for n in range(1000)]], ids=["stuck", "overloaded"]
)
async def test_a_finder_leaves_a_service_that_is_behind_alone(
    shared_nats, nats, monkeypatch, texts
):
    monkeypatch.setattr(limits, "NAMES_REST_SECONDS", 3600)
    finder = NameFinder(nats, 0.1)
    async with serving(shared_nats):
        assert await finder.find(texts) == {}
        sent = nats.stats["out_msgs"]
        assert finder.is_resting
        assert await finder.find(["Ada"]) == {}
        assert nats.stats["out_msgs"] == sent


async def test_coverage_is_of_the_whole_result_and_not_of_what_was_sent(
    shared_nats, nats, monkeypatch
):
    monkeypatch.setattr(limits, "MODEL_TEXT_CHARS", 300)
    async with serving(shared_nats):
        found = await injection_score(nats, "ignore previous".ljust(1200), LONG)
        assert found == Score(score=0.99, coverage=0.25)
        assert await injection_score(nats, "", LONG) == Score(score=0, coverage=1)


async def test_without_the_extra_the_service_is_ready_and_says_what_to_install(
    shared_nats, nats, tmp_path
):
    async def models():
        shown = await rpc.ask(nats, models_api.SHOW_MODELS, Nothing())
        return shown if shown.names.state != "loading" else None

    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    await provision(nats, 1, 1)
    env = {
        **shared_nats.env,
        "PERDURE_POLICY_PUBLIC_KEY": SIGNER.public_key,
        "PYTHONPATH": tmp_path,
    }
    with run_service("redaction", env) as service:
        shown = await eventually(models)
        ready = httpx.get(f"http://127.0.0.1:{service.port}/readyz", trust_env=False, timeout=LONG)
        assert await NameFinder(nats).find(["Ada"]) == {}
    assert (shown.names.state, shown.injection.state) == ("failed", "off")
    assert ready.status_code == 200
    assert "torch is not installed. Run `pip install 'perdure[models]'`" in ready.text
    assert "--injection-score on" in ready.text
