"""What the extension is told when the gate gives no verdict."""

import io
import json
import struct

import pytest

from perdure_guard import starting
from perdure_guard.browser import host
from perdure_guard.own_gate import OwnGate


@pytest.mark.parametrize(("error", "outcome"), [(OSError, "unchecked"), (KeyError, "refuse")])
async def test_only_an_outage_leaves_a_prompt_to_the_failure_mode(
    home, monkeypatch, error, outcome
):
    async def judge(*args, **options):
        raise error

    monkeypatch.setattr(starting, "start", lambda home: None)
    monkeypatch.setattr(OwnGate, "judge", judge)
    prompt = {"client": "chatgpt", "session": "s", "texts": ["Hello"]}
    sent, sink = json.dumps({"id": 1, "prompt": prompt}).encode(), io.BytesIO()
    await host.serve(home, io.BytesIO(struct.pack("=I", len(sent)) + sent), sink)
    assert json.loads(json.loads(sink.getvalue()[4:])["piece"])["outcome"] == outcome
