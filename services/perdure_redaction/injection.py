"""Scoring a text for prompt injection, window by window, for as long as its caller can wait."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Protocol

from perdure_contracts.models_api import Score, ScoreText
from perdure_redaction.runner import Runner
from perdure_redaction.windows import Tokenizing, windows


class Classifier(Tokenizing, Protocol):
    def probability(self, text: str) -> float: ...


async def score(runner: Runner[Classifier], request: ScoreText) -> Score:
    so_far = Score()
    with runner.admitted() as model, contextlib.suppress(TimeoutError):
        async with asyncio.timeout(request.seconds):
            async for further in runner.steps(_scores(request.text, model)):
                so_far = further
    return so_far


def _scores(text: str, model: Classifier) -> Iterator[Score]:
    """The highest counts, since one window is enough to hold an instruction."""
    highest = 0.0
    for window in windows(text, model):
        if window.tokens:
            highest = max(highest, model.probability(text[window.start : window.end]))
        yield Score(score=round(highest, 4), coverage=window.end / len(text) if text else 1)
