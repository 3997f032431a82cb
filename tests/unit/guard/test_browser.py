"""What the extension is told when the gate gives no verdict."""

import asyncio
import io
import json
import struct
from pathlib import Path

import pytest

from perdure_contracts import limits
from perdure_guard import starting
from perdure_guard.browser import host
from perdure_guard.own_gate import OwnGate


@pytest.fixture(autouse=True)
def no_daemon(monkeypatch):
    monkeypatch.setattr(starting, "start", lambda home: None)


async def outcomes_of(home, *texts):
    source, sink, outcomes = io.BytesIO(), io.BytesIO(), {}
    for number, text in enumerate(texts):
        prompt = {"client": "chatgpt", "session": "s", "texts": [text]}
        sent = json.dumps({"id": number, "prompt": prompt}).encode()
        source.write(struct.pack("=I", len(sent)) + sent)
    source.seek(0)
    await host.serve(home, source, sink)
    sink.seek(0)
    while head := sink.read(4):
        answer = json.loads(sink.read(*struct.unpack("=I", head)))
        outcomes[answer["id"]] = json.loads(answer["piece"])["outcome"]
    return [outcomes[number] for number in range(len(texts))]


@pytest.mark.parametrize(("error", "outcome"), [(OSError, "unchecked"), (KeyError, "refuse")])
async def test_only_an_outage_leaves_a_prompt_to_the_failure_mode(
    home, monkeypatch, error, outcome
):
    async def judge(*args, **options):
        raise error

    monkeypatch.setattr(OwnGate, "judge", judge)
    assert await outcomes_of(home, "Hello") == [outcome]


async def test_a_prompt_that_is_too_large_is_refused_and_the_next_is_read(hooks, home, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_PAYLOAD_BYTES", 200)
    assert await outcomes_of(home, "a" * 3 * limits.MIB, "Hello") == ["refuse", "send"]
    assert "too large" in (await hooks.record("session"))[0]["text"]


async def test_a_prompt_that_is_not_judged_in_time_is_refused(home, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_DECISION_SECONDS", 0)
    monkeypatch.setattr(OwnGate, "judge", lambda *args, **options: asyncio.Future())
    assert await outcomes_of(home, "Hello") == ["refuse"]


def test_the_extension_waits_as_long_as_a_hook_is_given():
    source = Path(host.__file__).with_name("extension").joinpath("worker.js").read_text()
    assert f"PATIENCE_MS = {1000 * limits.HOOK_TIMEOUT_SECONDS:_};" in source
