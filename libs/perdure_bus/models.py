"""Asking the redaction service, for callers that must go on without it. Nothing here raises."""

import logging
import time
from collections.abc import Iterable

from nats.aio.client import Client
from prometheus_client import Counter

from perdure_bus import rpc
from perdure_contracts import limits, models_api
from perdure_contracts.models_api import FindNames, Name, Score, ScoreText, sendable
from perdure_contracts.problems import Refusal

log = logging.getLogger(__name__)

_SCORED = Counter(
    "perdure_injection_scores", "Results sent for a score, by how much was read.", ["read"]
)


class NameFinder:
    """After a failure it rests, so that a slow service takes a tenth of its caller's time."""

    def __init__(self, nats: Client, seconds: float = limits.NAMES_SECONDS) -> None:
        self._nats = nats
        self._seconds = seconds
        self._rests_until = 0.0

    @property
    def is_resting(self) -> bool:
        """If so, `find` reads nothing, and nobody need prepare texts for it."""
        return time.monotonic() < self._rests_until

    async def find(self, texts: Iterable[str]) -> dict[str, list[Name]]:
        """The names in each text that was read to its end. The other texts are left out."""
        if self.is_resting:
            return {}
        sent = [text for text in dict.fromkeys(texts) if len(text) <= limits.MODEL_TEXT_CHARS]
        if not sent or len(sent) > limits.MODEL_TEXTS:
            return {}
        began = time.monotonic()
        request = FindNames(texts=[sendable(text) for text in sent], seconds=self._seconds)
        try:
            found = await rpc.ask(
                self._nats, models_api.FIND_NAMES, request, timeout=with_margin(self._seconds)
            )
        except Refusal as refusal:
            log.debug("Names were not looked for. %s", refusal.detail)
            self._rest(began)
            return {}
        if found.late:
            self._rest(began)
        pairs = zip(sent, found.names, strict=True)
        return {text: names for text, names in pairs if names is not None}

    def _rest(self, began: float) -> None:
        ended = time.monotonic()
        self._rests_until = ended + max(limits.NAMES_REST_SECONDS, 9 * (ended - began))


async def injection_score(nats: Client, text: str, seconds: float) -> Score:
    """With a coverage of 0 if the service is away, busy or still loading its model."""
    if not text:
        return Score(coverage=1)
    sent = sendable(text[: limits.MODEL_TEXT_CHARS])
    request = ScoreText(text=sent, seconds=seconds)
    try:
        found = await rpc.ask(nats, models_api.SCORE, request, timeout=with_margin(seconds))
    except Refusal as refusal:
        log.debug("A result was not scored. %s", refusal.detail)
        found = Score()
    found.coverage *= len(sent) / len(text)
    _SCORED.labels({0.0: "none", 1.0: "all"}.get(found.coverage, "part")).inc()
    return found


def with_margin(seconds: float) -> float:
    """How long to wait for an answer that the service gives after `seconds` at the latest."""
    return seconds + limits.MODEL_MARGIN_SECONDS
