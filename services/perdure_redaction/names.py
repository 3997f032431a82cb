"""Finding the names in a batch of texts, or saying at once that there is no time to."""

import asyncio
import statistics
import time
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator

from perdure_contracts import limits
from perdure_contracts.models_api import FindNames, Name, NamesFound
from perdure_redaction.runner import Runner
from perdure_redaction.tagging import Tagger, read

_FIRST_PACE = 0.2 / 1000
"""Seconds a character, until some have been measured: about the default model's, on one core."""
_PACES = 31
_CHARS_OF_A_TEXT = 30
"""What it costs to begin a text, however short."""
_CHARS_OF_A_MEASURE = 200


class Reader:
    def __init__(self, runner: Runner[Tagger]) -> None:
        self._runner = runner
        self._paces = deque([_FIRST_PACE] * (_PACES // 2), _PACES)
        self._owed = 0.0
        """The seconds that the open requests were expected to take."""
        self._remembered: OrderedDict[str, list[Name]] = OrderedDict()

    async def find(self, request: FindNames) -> NamesFound:
        with self._runner.admitted() as model:
            found = self._recall(request.texts)
            pace = statistics.median(self._paces.copy())  # The model's thread adds to it.
            costs = {
                text: cost
                for text in request.texts
                if text not in found and (cost := _size(len(text)) * pace) <= request.seconds
            }
            expected = sum(costs.values())
            if costs and self._owed + expected > request.seconds:
                raise self._runner.behind()
            self._owed += expected
            try:
                late = not await self._read(model, costs, found, request.seconds)
            finally:
                self._owed -= expected
        return NamesFound(names=[found.get(text) for text in request.texts], late=late)

    async def _read(
        self, model: Tagger, texts: Iterable[str], found: dict[str, list[Name]], seconds: float
    ) -> bool:
        """Adds to `found`, and says whether all were read in time."""
        try:
            async with asyncio.timeout(seconds):
                async for finished in self._runner.steps(self._timed(model, texts)):
                    found |= finished
                    self._remember(finished)
        except TimeoutError:
            return False
        return True

    def _timed(self, model: Tagger, texts: Iterable[str]) -> Iterator[dict[str, list[Name]]]:
        began = time.monotonic()
        for step in read(sorted(texts, key=len), model):
            # A small step is mostly overhead, and says little of what a long text would take.
            if step.chars >= _CHARS_OF_A_MEASURE:
                self._paces.append((time.monotonic() - began) / _size(step.chars, step.windows))
            yield step.finished
            began = time.monotonic()

    def _recall(self, texts: Iterable[str]) -> dict[str, list[Name]]:
        known = {text: self._remembered[text] for text in texts if text in self._remembered}
        for text in known:
            self._remembered.move_to_end(text)
        return known

    def _remember(self, found: dict[str, list[Name]]) -> None:
        """Most of an entry's strings were in the entry before: its folder, its tool, its user."""
        for text, names in found.items():
            if len(text) <= limits.REMEMBERED_TEXT_CHARS:
                self._remembered[text] = names
        while len(self._remembered) > limits.REMEMBERED_TEXTS:
            self._remembered.popitem(last=False)


def _size(chars: int, texts: int = 1) -> int:
    return chars + texts * _CHARS_OF_A_TEXT
