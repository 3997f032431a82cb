"""Scripted models for the redaction service, and the settings that give a stack real ones."""

import asyncio
import contextlib
import os
import re
import sys
import threading
from pathlib import Path

from perdure_cli.stack.services import has_models
from perdure_contracts.models_api import Name
from perdure_redaction.runner import Runner
from tests.support.waiting import eventually

EXTRA = Path(__file__).parents[2] / ".venv" / "extra"
_HIDER = str(Path(__file__).with_name("without_torch"))
KNOWN = {
    **dict.fromkeys(("Ada", "Lovelace", "Alan", "Turing"), "name"),
    **dict.fromkeys(("London", "Baker", "Street", "Berlin", "Springfield", "Amsterdam"), "place"),
}


def hide_installed_models():
    """From this process and its children, or every stack would download and load them."""
    if has_models():
        sys.modules["torch"] = None
        os.environ["PYTHONPATH"] = _path_with(_HIDER)


def _path_with(first):
    others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return os.pathsep.join([first, *(each for each in others if each not in ("", _HIDER))])


def with_real_models():
    """A stack's settings. The default classifier is not on every mirror, so another stands in."""
    assert (EXTRA / "torch").is_dir(), "Run `make .venv/.models`, as `make test-full` does."
    return {
        "PYTHONPATH": _path_with(str(EXTRA)),
        "PERDURE_INJECTION_MODEL": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "PERDURE_INJECTION_LABEL": "NEGATIVE",
    }


class Scripted:
    """A word is a token. It knows a few names, and takes "ignore previous" for an injection.

    It stops at a window that has the word "stall", until `go_on` is set.
    """

    def __init__(self, room=40):
        self.room = room
        self.runs = []
        self.go_on = threading.Event()

    def token_starts(self, text):
        return [word.start() for word in re.finditer(r"\w+|\S", text)]

    def tag(self, texts):
        self._run(texts)
        words = (re.finditer(r"\w+", text) for text in texts)
        return [[Name(*w.span(), KNOWN[w[0]]) for w in each if w[0] in KNOWN] for each in words]

    def probability(self, text):
        self._run([text])
        return 0.99 if "ignore previous" in text else 0.01

    def _run(self, texts):
        assert all(len(self.token_starts(text)) <= self.room for text in texts)
        self.runs.append(texts)
        if any("stall" in text for text in texts):
            assert self.go_on.wait(120)


@contextlib.asynccontextmanager
async def running(model, job="names"):
    with contextlib.closing(Runner(job, "scripted", lambda _: model, to_turn_on="")) as runner:
        runner.turn(on=True)
        await eventually(lambda: runner.state.state == "ready")
        try:
            yield runner
        finally:
            model.go_on.set()
            await asyncio.sleep(0)
